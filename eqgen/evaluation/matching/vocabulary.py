"""The vocabulary with which a column's header is compared with an input's meaning."""

from dataclasses import dataclass

STOP_WORDS = frozenset(
    {"a", "an", "and", "as", "at", "by", "for", "in", "of", "on", "over", "s", "the", "to"}
    | {"actual", "experimental", "measured", "test", "tested", "value"}
)
"""Words that never change which quantity is meant."""

SPECIMEN_WORDS = frozenset({"cross", "element", "member", "rc", "reinforced", "sample", "section", "specimen"})
GROUP_HEADING_WORDS = frozenset(
    {"condition", "data", "detail", "dimension", "geometric", "geometrical", "geometry", "input", "material"}
    | {"mechanical", "parameter", "property", "result", "setup", "symbol", "variable"}
)
GENERIC_NOUNS = frozenset(
    {"area", "depth", "diameter", "height", "length", "modulus", "ratio", "thickness", "width"}
    | {"strength", "temperature"}
)
MEMBER_WORDS = frozenset({"beam", "column", "slab", "wall"})
REINFORCEMENT_WORDS = frozenset({"frp", "reinforcement", "steel"})

_SPELLINGS = {
    "ambient": ["room temperature", "room temp", "ambient temperature", "normal temperature"],
    "28day": ["28 day", "28 days", "28 d", "28d"],
    "bond": ["bonded", "bonding"],
    "compressive": ["comp", "compr", "compression"],
    "concrete": ["conc", "混凝土"],
    "cylinder": ["cyl", "cylindrical"],
    "cylinder strength": ["圆柱体抗压强度"],
    "diameter": ["dia", "diam"],
    "effective": ["eff"],
    "effective depth": ["有效高度"],
    "elastic": ["elasticity", "young", "youngs"],
    "elastic modulus": ["弹性模量"],
    "frp": ["fibre reinforced polymer", "fiber reinforced polymer"],
    "longitudinal": ["long"],
    "maximum": ["max"],
    "mean": ["average", "avg"],
    "outer": ["external", "outside"],
    "property": ["properties", "characteristics"],
    "ratio": ["percent", "percentage"],
    "reinforcement": ["bar", "bars", "rebar", "rebars", "reinf", "reinforcing"],
    "reinforcement ratio": ["配筋率"],
    "shear span ratio": ["剪跨比"],
    "temperature": ["temp", "温度"],
    "tension": ["tensile"],
    "thickness": ["thk"],
    "web width": ["腹板宽度"],
    "width": ["breadth"],
    "yield": ["yielding"],
}
SYNONYMS = {spelling: canonical for canonical, spellings in _SPELLINGS.items() for spelling in spellings}


@dataclass(frozen=True)
class Quantity:
    """Accepted wordings, each as "required words (optional words)" in any order. "a|b" requires one of the two.

    A meaning that fits one of `names` accepts a header that fits one of `names` or `aliases`. An alias is a common
    wording for this quantity in a table, but is too vague to identify it as a meaning.
    """

    names: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    is_never_percentage: bool = False


_STRENGTH = "concrete compressive strength mean uniaxial 28day day time testing"
_FRP = "frp cfrp gfrp bfrp afrp"
_PLATE = f"{_FRP} plate sheet strip laminate"
_RATIO = "longitudinal tension flexural main bottom reinforcement ratio"

QUANTITIES = (
    Quantity(
        ("effective depth|height (mean beam slab flexural tension longitudinal reinforcement steel centroid)",),
        (
            "depth tension reinforcement|steel (centroid longitudinal)",
            "distance compressive tension reinforcement|steel (from extreme face fibre fiber centroid longitudinal)",
        ),
    ),
    Quantity(("web width|thickness (beam minimum smallest effective)",), ("width (beam)",)),
    Quantity(
        (f"cylinder ({_STRENGTH} standard equivalent)",),
        (f"({_STRENGTH} beam slab cylinder)", f"concrete core|infill ({_STRENGTH})"),
    ),
    Quantity((f"cube ({_STRENGTH} standard)",)),
    Quantity(("strength concrete|compressive (concrete compressive)",)),
    Quantity(
        (f"strength ambient|unheated ({_STRENGTH} ambient unheated initial original)",),
        (f"({_STRENGTH} cylinder ambient initial original)", f"20 c ({_STRENGTH})", f"before heating ({_STRENGTH})"),
    ),
    Quantity((f"column concrete strength ({_STRENGTH})",), (f"column ({_STRENGTH} cylinder)",)),
    Quantity((f"slab concrete strength ({_STRENGTH})",), (f"slab|floor|joint ({_STRENGTH} cylinder)",)),
    Quantity((f"reinforcement|steel longitudinal|tension|flexural ratio ({_RATIO} steel)",), (f"({_RATIO} steel)",)),
    Quantity((f"frp ratio ({_RATIO})",), (f"({_RATIO} {_FRP})",)),
    Quantity(
        ("shear span depth|ratio (effective depth ratio)",),
        ("shear slenderness (ratio)", "loading|load"),
        is_never_percentage=True,
    ),
    Quantity(("frp modulus (elastic tension)",), (f"({_PLATE} elastic modulus tension longitudinal reinforcement)",)),
    Quantity(("frp thickness",), (f"({_PLATE} thickness)",)),
    Quantity(("frp width",), (f"({_PLATE} width bond)",)),
    Quantity(("bond length",), (f"({_PLATE} bond anchorage length)",)),
    Quantity(("concrete width",), ("(concrete width block prism substrate)",)),
    Quantity(("column side|width (square side length width)",), ("column (square side size dimension length width)",)),
    Quantity(("slab thickness",), ("slab|floor|joint thickness|depth (slab overall total)",)),
    Quantity(("outer diameter (steel tube pipe column)",), ("tube|column (steel diameter)", "diameter (overall)")),
    Quantity(("wall thickness (steel tube pipe)",), ("steel|tube (steel tube thickness)",)),
    Quantity(("length",), ("column|tube (steel length height)", "height", "total|overall length")),
    Quantity(
        ("steel yield strength|stress (tube)",),
        ("(steel tube yield strength)", "yield (steel tube stress point tension strength)"),
    ),
    Quantity(
        ("concrete temperature",),
        ("temperature|heating (concrete heating exposure elevated high maximum peak target fire)",),
    ),
    Quantity(("liquid limit (soil)",), ("atterberg (liquid limit)", "soil")),
    Quantity(("reynold (number no pipe flow bulk)",), is_never_percentage=True),
    Quantity(("friction factor|coefficient (darcy fanning)",), is_never_percentage=True),
    Quantity(("compressive index (soil)",), is_never_percentage=True),
)
