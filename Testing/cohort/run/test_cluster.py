import socket
from contextlib import closing

import pytest

from ProstateSegmentationLib import __version__
from ProstateSegmentationLib.batch import segment_folder
from ProstateSegmentationLib.cohort.run.cluster import connect, run_on_cluster
from ProstateSegmentationLib.errors import InputError
from Testing.cohort.stand_ins import is_gone, make_files, obey, wait_for, work

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None, scheduler_port=0
    ) as cluster:
        yield cluster.scheduler_address


def test_a_cluster_runs_a_cohort_past_a_crash_and_shares_its_results_with_a_local_run(address, tmp_path):
    scans = make_files(tmp_path / "scans", {"a.nii": "one", "b.nii": "crash", "c.nii": "refuse", "d.nii": "four"})
    rows = segment_folder(scans, tmp_path / "out", scheduler=address, work=work)
    assert [row["status"] for row in rows] == ["ok", "failed", "refused", "ok"]
    assert (tmp_path / "out" / rows[3]["folder"] / "gland.nii.gz").read_text() == "four"
    for name in ("b.nii", "c.nii"):
        (scans / name).unlink()
    assert segment_folder(scans, tmp_path / "out", work=work) == [rows[0], rows[3]]


def test_a_hung_case_on_a_cluster_is_recorded_as_failed(address, tmp_path):
    scans = make_files(tmp_path / "scans", {"a.nii": f"hang {tmp_path / 'busy'}"})
    (row,) = segment_folder(scans, tmp_path / "out", scheduler=address, work=work, timeout_s=1)
    assert row["status"] == "failed" and "timed out after 1 s" in row["message"]


def test_an_address_with_no_scheduler_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("ProstateSegmentationLib.cohort.run.cluster._CONNECT_S", 0.3)
    scans = make_files(tmp_path / "scans", {"a.nii": "one"})
    with socket.socket() as silent, pytest.raises(InputError, match="No Dask scheduler"):
        silent.bind(("127.0.0.1", 0))
        segment_folder(scans, tmp_path / "out", scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert not (tmp_path / "out").exists()


def test_stopping_a_run_ends_its_work_on_the_cluster(address, tmp_path):
    busy = tmp_path / "busy"
    with connect(address) as client, closing(run_on_cluster(obey, [f"hang {busy}", "quick"], client)) as outcomes:
        _, quick = next(outcomes)
        wait_for(busy.exists)
    assert is_gone(int(busy.read_text())) and is_gone(quick["pid"])


@pytest.mark.parametrize("who", ["worker", "scheduler"])
def test_a_cluster_of_another_release_or_without_the_package_is_refused_by_name(address, tmp_path, monkeypatch, who):
    def set_version(version):
        import ProstateSegmentationLib

        ProstateSegmentationLib.__version__ = version

    scans = make_files(tmp_path / "scans", {"a.nii": "one"})
    with connect(address) as client:
        if who == "worker":
            client.run(set_version, "0.1.0")
        else:
            monkeypatch.setattr("ProstateSegmentationLib.cohort.run.cluster._PACKAGE", "not_installed")
        try:
            with pytest.raises(InputError, match=rf"Dask {who} tcp://\S+ (has ProstateSegmentation 0.1.0|lacks)"):
                segment_folder(scans, tmp_path / "out", scheduler=address, work=work)
        finally:
            client.run(set_version, __version__)
    assert not (tmp_path / "out").exists()
