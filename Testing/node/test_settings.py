import pytest

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.node.settings import AllowedSender, Destination, Settings, Tls


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("PACS@pacs.example:104", ("PACS", "pacs.example", 104)),
        ("MY PACS@127.0.0.1:4242", ("MY PACS", "127.0.0.1", 4242)),
        ("A@B@[::1]:65535", ("A@B", "::1", 65535)),
    ],
)
def test_a_destination_reads_as_it_prints(text, parts):
    assert Destination.parse(text) == Destination(*parts)
    assert str(Destination.parse(text)) == text


@pytest.mark.parametrize(
    "text", ["PACS", "PACS@host", "host:104", "PACS@:104", "PACS@host:0", "PACS@host:65536", "PACS@::1:104", " @h:1"]
)
def test_half_a_destination_is_refused(text):
    with pytest.raises(InputError, match=r"AE@HOST:PORT|AE title"):
        Destination.parse(text)


def test_a_destination_that_is_given_twice_counts_once():
    assert len(Settings(destinations=(Destination.parse("A@localhost:1"),) * 2).destinations) == 1


def test_a_sender_may_be_tied_to_an_address_or_a_network():
    anywhere, one, network = map(AllowedSender.parse, ["MR1", "MR1@192.0.2.7", "MR1@192.0.2.0/24"])
    addresses = ["192.0.2.7", "::ffff:192.0.2.7", "192.0.2.8", "::1"]
    assert list(map(anywhere.covers, addresses)) == [True, True, True, True]
    assert list(map(one.covers, addresses)) == [True, True, False, False]
    assert list(map(network.covers, addresses)) == [True, True, True, False]
    with pytest.raises(InputError, match="not an IP address"):
        AllowedSender.parse("MR1@scanner")


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "192.0.2.7"])
def test_any_address_but_loopback_needs_a_list_of_senders(host):
    with pytest.raises(InputError, match="--allow"):
        Settings(host=host)
    assert Settings(host=host, allowed=(AllowedSender("MR1"),)).host == host


def test_the_default_address_is_loopback():
    assert (Settings().host, Settings(host="localhost").allowed) == ("127.0.0.1", ())


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"ae_title": "SEVENTEEN_LETTERS"}, "AE title"),
        ({"ae_title": "A\\B"}, "AE title"),
        ({"ae_title": "PRÓSTATA"}, "AE title"),
        ({"port": 70000}, "no port"),
        ({"quiet_s": 0}, "quiet period"),
        ({"quiet_s": float("nan")}, "quiet period"),
        ({"min_free_gb": -1}, "disk space"),
    ],
)
def test_an_impossible_setting_is_refused(setting, cause):
    with pytest.raises(InputError, match=cause):
        Settings(**setting)


def test_a_certificate_that_is_missing_or_is_none_is_refused(tmp_path):
    (tmp_path / "notes.pem").write_text("notes")
    for name in ("missing.pem", "notes.pem"):
        with pytest.raises(InputError, match=f"Cannot set up TLS from .*{name}"):
            Settings(tls=Tls(tmp_path / name))
