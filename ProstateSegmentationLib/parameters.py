"""The one declaration of every parameter. The command line, the panel and the docs table come from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from .errors import InputError

METHODS = ("auto", "vote", "klein", "nonlocal", "cl", "sda-cl", "sda-cl-fl")
_SPARSE = ("auto", "cl", "sda-cl", "sda-cl-fl")
_MANIFOLD = ("auto", "sda-cl-fl")


@dataclass(frozen=True)
class Declaration:
    """One parameter. Its type is that of its default."""

    name: str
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
    #: A switch that must be on for it to act.
    needs: str = ""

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


# fmt: off
DECLARATIONS = (
    Declaration("method", "Method", "auto",
                "How the registered atlases are fused. auto is the most accurate; the others are for comparison.",
                choices=METHODS, published="sda-cl-fl"),
    Declaration("preset", "Preset", "default",
                "paper uses the published parameters, N4 and B-spline registration, and is much slower.",
                choices=("default", "paper")),
    Declaration("atlas_count", "Atlases to fuse", 0,
                "How many of the best-matching atlases are registered, mirror images included. "
                "0 is automatic: 18, or, with the appearance model, 5 templates and 5 single scans.",
                0, 64, published=9),
    Declaration("projection", "Projection", "sda",
                "The learned projection of the signatures: subclass or plain linear discriminant analysis.",
                choices=("sda", "lda"), methods=("auto", "sda-cl", "sda-cl-fl")),
    Declaration("lambda_", "Sparsity λ", 0.01,
                "Weight of the L1 term in sparse propagation. Larger values let fewer atlas voxels vote.",
                0, 1, published=1e-4, methods=_SPARSE),
    Declaration("group_weight", "Group sparsity", 0.05,
                "Weight of the group term in sparse propagation. Larger values let fewer atlases vote.",
                0, 10, published=1.0, methods=_SPARSE),
    Declaration("window", "Window W", 5,
                "Side of the window in which matching atlas voxels are sought. An even side acts as the next odd one.",
                1, 15, "voxels", published=15, methods=(*_SPARSE, "nonlocal")),
    Declaration("gamma_a", "Smoothness γA", 3e-4,
                "Weight of the kernel norm in manifold refinement. Larger values give a smoother classifier.",
                1e-10, 1, published=1e-6, methods=_MANIFOLD),
    Declaration("gamma_i", "Manifold γI", 10.0,
                "Weight of the graph term in manifold refinement. Larger values tie similar voxels together.",
                0, 1e4, published=1e-7, methods=_MANIFOLD),
    Declaration("tau", "Kernel τ", 1 / 128,
                "Inverse squared width of the kernel in manifold refinement.",
                1e-5, 10, methods=_MANIFOLD),
    Declaration("level_set", "Level set", True,
                "Refine the likelihood into a smooth surface with the learned level set.",
                published=False),
    Declaration("level_set_step", "Level set step", 1.0,
                "Size of each level set update.",
                0.1, 1.5, needs="level_set"),
    Declaration("level_set_gamma", "Level set γ", 4.0,
                "Sharpness of the SVM density kernel behind the level set's priors.",
                2, 10, needs="level_set"),
    Declaration("level_set_iterations", "Level set iterations", 300,
                "The most updates that the level set may take to settle.",
                4, 1000, needs="level_set"),
)
# fmt: on


class Parameters:
    """A checked, read-only value for every declared parameter. Those not given follow the preset."""

    def __init__(self, **values: Any) -> None:
        names = [declaration.name for declaration in DECLARATIONS]
        for name in sorted(values.keys() - set(names)):
            raise InputError(f"There is no parameter {name!r}; choose from {', '.join(names)}.")
        preset = values.get("preset", "default")
        vars(self).update({d.name: d.checked(values.get(d.name, d.default_for(preset))) for d in DECLARATIONS})

    @classmethod
    def of(cls, given: "Parameters | Mapping[str, Any] | None") -> "Parameters":
        return given if isinstance(given, Parameters) else cls(**(given or {}))

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def uses(self, declaration: Declaration) -> bool:
        """Whether a parameter has any effect under these settings."""
        return self.method in declaration.methods and (not declaration.needs or getattr(self, declaration.needs))

    def __getattr__(self, name: str) -> Any:
        """Reached for undeclared names alone; it also tells type checkers that attributes are dynamic."""
        raise AttributeError(f"There is no parameter {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Parameters are read-only; make new ones with Parameters(name=value).")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameters) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"Parameters({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
