"""The one declaration of every parameter. The command line, the panel and the docs table come from it."""

from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Self

from .errors import InputError

METHODS = ("auto", "vote", "klein", "nonlocal", "cl", "sda-cl", "sda-cl-fl")
_SPARSE = ("auto", "cl", "sda-cl", "sda-cl-fl")
MANIFOLD_METHODS = ("auto", "sda-cl-fl")


@dataclass(frozen=True)
class Recipe:
    """What a preset fixes, beyond the defaults of the parameters."""

    #: Whether the method ``auto`` draws on the appearance model.
    appearance_model: bool
    #: N4 and B-splines on mutual information, in place of the discrete search.
    bspline_registration: bool
    #: Stopping early spreads the weight over more atlases, which is more accurate than the exact minimum.
    sparse_iterations: int
    #: The fine level's units for a signature and for a millimetre. At the published τ its kernel is 8 units wide.
    feature_scales: tuple[float, float]
    #: Whether the fine level learns from confident voxels alone, and its answer replaces the coarse level's.
    hard_labels: bool


# fmt: off
RECIPES = {
    "default": Recipe(appearance_model=True, bspline_registration=False, sparse_iterations=10,
                      feature_scales=(8.0, 0.2), hard_labels=False),
    "paper": Recipe(appearance_model=False, bspline_registration=True, sparse_iterations=100,
                    feature_scales=(4.0, 0.6), hard_labels=True),
}
# fmt: on


@dataclass(frozen=True)
class Declaration:
    """One parameter. Its type is that of its default."""

    label: str
    default: Any
    help: str
    minimum: float | None = None
    maximum: float | None = None
    unit: str = ""
    choices: tuple[str, ...] = ()
    #: The value under the paper preset, where it differs from the default.
    published: Any = None
    #: The methods that use it.
    methods: tuple[str, ...] = METHODS
    #: A switch that must be on for it to act. Giving the parameter turns the switch on, unless that is given too.
    needs: str = ""
    #: That of its field in `Parameters`.
    name: str = ""

    @property
    def option(self) -> str:
        return "--" + self.name.rstrip("_").replace("_", "-")

    def default_for(self, preset: str) -> Any:
        return self.published if preset == "paper" and self.published is not None else self.default

    def checked(self, value: Any) -> Any:
        """The value in its declared type, or a refusal."""
        kind = type(self.default)
        if self.choices:
            allowed, wanted = value in self.choices, "one of " + ", ".join(self.choices)
        elif kind is bool:
            allowed, wanted = isinstance(value, bool), "True or False"
        else:
            number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
            allowed = number and self.minimum <= value <= self.maximum
            wanted = f"a {'whole ' if kind is int else ''}number from {self.minimum:g} to {self.maximum:g}"
        if not allowed:
            raise InputError(f"The parameter {self.option[2:]} is {value!r}, but must be {wanted}.")
        return kind(value)


class _PresetInt(int):
    """Unlike a small int, it is never the same object as an equal one."""


class _PresetText(str):
    """Unlike a short str, it is never the same object as an equal one."""


def _distinct(value: Any) -> Any:
    """An equal value that `is` can tell from one that a caller wrote."""
    if isinstance(value, float):
        return float(repr(value))
    return _PresetText(value) if isinstance(value, str) else _PresetInt(value)


def _declared(*arguments: Any, **keywords: Any) -> Any:
    """A field whose default is its `Declaration`, which the preset's value replaces."""
    return field(default=Declaration(*arguments, **keywords))


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """A checked, read-only value for every parameter. Those not given follow the preset.

    An unknown name, or a value outside its declared range, raises `InputError`. If `dataclasses.replace` changes the
    preset, the values that were the old preset's become the new one's.
    """

    # fmt: off
    method: str = _declared(
        "Method", "auto",
        "How the registered atlases are fused. auto is the most accurate; the others are for comparison.",
        choices=METHODS, published="sda-cl-fl")
    preset: str = _declared(
        "Preset", "default", "paper uses the published parameters, N4 and B-spline registration, and is much slower.",
        choices=tuple(RECIPES))
    atlas_count: int = _declared(
        "Atlases to fuse", 0,
        "How many of the best-matching atlases are registered, mirror images included. "
        "0 is automatic: 18, or, with the appearance model, 2 templates and 5 single scans.",
        0, 64, published=9)
    projection: str = _declared(
        "Projection", "sda",
        "The learned projection of the signatures: subclass or plain linear discriminant analysis.",
        choices=("sda", "lda"), methods=("auto", "sda-cl", "sda-cl-fl"))
    lambda_: float = _declared(
        "Sparsity λ", 0.01, "Weight of the L1 term in sparse propagation. Larger values let fewer atlas voxels vote.",
        0, 1, published=1e-4, methods=_SPARSE)
    group_weight: float = _declared(
        "Group sparsity", 0.05, "Weight of the group term in sparse propagation. Larger values let fewer atlases vote.",
        0, 10, published=1.0, methods=_SPARSE)
    window: int = _declared(
        "Window W", 5,
        "Side of the window in which matching atlas voxels are sought. An even side acts as the next odd one.",
        1, 15, "voxels", published=15, methods=(*_SPARSE, "nonlocal"))
    gamma_a: float = _declared(
        "Smoothness γA", 3e-4,
        "Weight of the kernel norm in manifold refinement. Larger values give a smoother classifier.",
        1e-10, 1, published=1e-6, methods=MANIFOLD_METHODS)
    gamma_i: float = _declared(
        "Manifold γI", 10.0,
        "Weight of the graph term in manifold refinement. Larger values tie similar voxels together.",
        0, 1e4, published=1e-7, methods=MANIFOLD_METHODS)
    tau: float = _declared(
        "Kernel τ", 1 / 128, "Inverse squared width of the kernel in manifold refinement.",
        1e-5, 10, methods=MANIFOLD_METHODS)
    level_set: bool = _declared(
        "Level set", False, "Smooth the automatic surface with the learned level set: slower, and no more accurate.")
    level_set_step: float = _declared(
        "Level set step", 1.0, "Size of each level set update, from a seed too.", 0.1, 1.5, needs="level_set")
    level_set_gamma: float = _declared(
        "Level set γ", 4.0, "Sharpness of the SVM density kernel behind the level set's priors.",
        2, 10, needs="level_set")
    level_set_iterations: int = _declared(
        "Level set iterations", 300, "The most updates that the level set may take to settle.",
        4, 1000, needs="level_set")
    # fmt: on
    #: `dataclasses.replace` passes every value on as if it were given. This names those that were the preset's.
    _from_preset: InitVar[Mapping[str, Any] | None] = None

    def __new__(cls, *, _from_preset: Any = None, **values: Any) -> Self:
        names = [declaration.name for declaration in DECLARATIONS]
        if unknown := values.keys() - set(names):
            raise InputError(f"There is no parameter {min(unknown)!r}; choose from {', '.join(names)}.")
        return super().__new__(cls)

    def __post_init__(self, _from_preset: Mapping[str, Any] | None) -> None:
        needed = {one.needs for one in DECLARATIONS if not isinstance(getattr(self, one.name), Declaration)}
        passed_on, from_preset = _from_preset or {}, {}
        for declaration in DECLARATIONS:
            name, default = declaration.name, declaration.default_for(self.preset)
            value = getattr(self, name)
            if isinstance(value, Declaration) or (name in passed_on and value is passed_on[name]):
                value = name in needed or default
            value = declaration.checked(value)
            if declaration.published is not None and value == default:
                value = from_preset[name] = _distinct(value)
            object.__setattr__(self, name, value)
        object.__setattr__(self, "_from_preset", from_preset)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameters.of, (self.as_dict(),)

    @classmethod
    def of(cls, given: "Parameters | Mapping[str, Any] | None") -> "Parameters":
        """``given`` as it is, or from a dictionary of the values that differ from the defaults."""
        return given if isinstance(given, Parameters) else cls(**(given or {}))

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.preset]

    def as_dict(self) -> dict[str, Any]:
        return {one.name: type(one.default)(getattr(self, one.name)) for one in DECLARATIONS}

    def uses(self, declaration: Declaration) -> bool:
        """Whether a parameter has any effect under these settings."""
        return self.method in declaration.methods and (not declaration.needs or getattr(self, declaration.needs))


DECLARATIONS = tuple(replace(getattr(Parameters, one.name), name=one.name) for one in fields(Parameters))
