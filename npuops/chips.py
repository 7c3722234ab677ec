"""The chips, as data. A new chip is a new row of CHIPS.

Everything here was read in the vendor's sources; docs/model.md says where, and at which commits.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from ._util.dtypes import DType


def _casts(**sources: str) -> frozenset[tuple[str, str]]:
    """(source, target) pairs, from each target's list of sources."""
    return frozenset(
        (source, target) for target, names in sources.items() for source in names.split()
    )


# The casts that AiCore does (ops-math: math/cast/op_api/cast.cpp). AiCpu does the others.
_CASTS_610LITE = _casts(
    float32="float16 int8 uint8 int32 bool",
    float16="float32 int8 uint8 int32 int64 bool",
    int64="int32",
    int32="float32 float16 int8 uint8 int64 bool",
    int8="int32",
    uint8="float16 int32 bool",
    bool="int32",
)
_CASTS_910 = _CASTS_610LITE | _casts(
    int64="uint8 bool", int8="float16 bool", uint8="int64", bool="float32 float16 int8 int64"
)
_CASTS_310P = _CASTS_910 | _casts(float32="int16", int16="float32", int8="float32")
_CASTS_A2 = _CASTS_310P | _casts(
    float32="bfloat16 int64",
    float16="bfloat16 int16",
    bfloat16="float32 float16 int8 uint8 int32 int64 bool",
    int64="float32 float16 bfloat16 int8 int16 uint16 uint32",
    int32="bfloat16 int16 uint16 uint32",
    int16="float16 int8 uint8 uint16 int32 uint32 int64",
    int8="bfloat16 uint8 int16 uint16 uint32 int64",
    uint8="float32 bfloat16 int8 int16 uint16 uint32",
    uint16="int8 uint8 int16 int32 uint32 int64",
    uint32="int8 uint8 int16 uint16 int32 int64",
    bool="bfloat16",
)
_CASTS_950 = _CASTS_A2 | _casts(
    float32="uint16 uint32 float64 complex64",
    float16="uint16 uint32",
    bfloat16="int16 uint16 uint32 float64 complex64",
    float64="int64",
    int64="float64",
    int32="float64",
    int16="bfloat16 bool",
    bool="uint8 int16 uint16 uint32",
    complex64="float32 bfloat16",
)


@dataclass(frozen=True, eq=False, repr=False)
class Chip:
    """What the five operators need to know about one family of chips. `CHIPS` lists them all.

    Attributes
    ----------
    name, product, arch : str
        The family's short name, its product line, and its architecture.
    examples : tuple of str
        Device names, as torch_npu and npu-smi print them.
    sum_on_aicore : tuple of str
        The dtypes that ReduceSum runs on AiCore.
    casts_on_aicore : frozenset of (str, str)
        The pairs of source and target dtype that Cast runs on AiCore.
    bfloat16 : bool
        Whether it has that dtype.
    saturates : bool
        Whether a float16 overflow gives ±65504, and NaN gives 0.

    Examples
    --------
    >>> [chip.name for chip in npuops.CHIPS if chip.saturates]
    ['910A', '310P', '310B']
    """

    name: str
    product: str
    arch: str
    devices: str  # A pattern for the device names, in capitals and without "Ascend" or separators.
    examples: tuple[str, ...]
    source: str  # The platform file that describes such a device.
    sum_on_aicore: tuple[str, ...]
    casts_on_aicore: frozenset[tuple[str, str]] = _CASTS_910
    bfloat16: bool = False
    saturates: bool = False
    ctc_kernel: str | None = None  # A CTC kernel that also takes 16-bit floats.
    ctc_buffer: int = 194_560  # Bytes of on-chip buffer that CTCLossV2's routing counts on.
    alpha_multiple: int = 8  # log_alpha's width is rounded up to a multiple of this.
    legacy_path: bool = True  # Whether acl_op exists.
    jit_by_default: bool = False  # Whether CANN turns JIT mode on at start-up.
    vector_cores: bool = True  # Whether a profile of it can hold vector tasks.
    listed: bool = True  # Whether the vendor's documents list the chip for these operators.

    def has(self, dtypes: tuple[str, ...]) -> tuple[str, ...]:
        """Return those of some dtypes that this chip has."""
        return tuple(name for name in dtypes if self.bfloat16 or name != "bfloat16")

    def casts(self, source: DType, target: DType) -> Literal["AiCore", "AiCpu", "refused"]:
        """Return where a Cast between two different dtypes runs."""
        pair = source.name, target.name
        if self.has(pair) != pair:
            return "refused"
        return "AiCore" if pair in self.casts_on_aicore else "AiCpu"

    def __repr__(self) -> str:
        return f"<Chip {self.name}: {self.product}, {self.arch}>"

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, ...]:
        return find_chip, (self.name,)


_CONFIG = "hicann/runtime: src/platform/platform_config/"
_A2 = Chip(
    name="A2",
    product="Atlas A2",
    arch="DAV_2201",
    devices=r"910B([1-4]|2C|41)|(ATLAS)?(800[IT]|900|[23]00T)?A2(POD|BOX16)?",
    examples=("Ascend910B1", "Ascend910B3", "Ascend910B4-1"),
    source=_CONFIG + "*/Ascend910B3.ini",
    sum_on_aicore=("float16", "bfloat16", "float32", "int32", "int64"),
    casts_on_aicore=_CASTS_A2,
    bfloat16=True,
    ctc_kernel="CTCLossV3",
)

CHIPS: tuple[Chip, ...] = (
    Chip(
        name="910A",
        product="Atlas training",
        arch="DAV_1001",
        devices=r"910(PRO[AB]|PREMIUMA)?",
        examples=("Ascend910A", "Ascend910ProB", "Ascend910PremiumA"),
        source=_CONFIG + "*/Ascend910A.ini",
        sum_on_aicore=("float16", "float32", "int32"),
        saturates=True,
        ctc_buffer=260_096,
        jit_by_default=True,
        vector_cores=False,
    ),
    Chip(
        name="310P",
        product="Atlas inference",
        arch="DAV_2002",
        devices=r"310P[1-57]|(ATLAS)?(300I(DUO|PRO)|200IPRO)",
        examples=("Ascend310P1", "Ascend310P3"),
        source=_CONFIG + "*/Ascend310P3.ini",
        sum_on_aicore=("float16", "float32", "int64"),
        casts_on_aicore=_CASTS_310P,
        saturates=True,
        jit_by_default=True,
    ),
    Chip(
        name="310B",
        product="Atlas 200I/500 A2",
        arch="DAV_3002",
        devices=r"310B[1-4]|ATLAS(200I|500)A2",
        examples=("Ascend310B1", "Ascend310B4"),
        source=_CONFIG + "*/Ascend310B1.ini",
        sum_on_aicore=("float16", "float32", "int32"),
        saturates=True,
        jit_by_default=True,
        listed=False,
    ),
    Chip(
        name="610Lite",
        product="Ascend 610Lite",
        arch="DAV_3102",
        devices=r"610LITE",
        examples=("Ascend610Lite",),
        source="hicann/ops-math: tests/ut/op_api/stub/opdev/platform.cpp",
        sum_on_aicore=("float16", "float32"),
        casts_on_aicore=_CASTS_610LITE,
        jit_by_default=True,
        listed=False,
    ),
    _A2,
    replace(
        _A2,
        name="A3",
        product="Atlas A3",
        devices=r"91093(6[23]|72|[89][12])?|910C|(ATLAS)?(800[IT]|9000?)A3(SUPERPOD)?",
        examples=("Ascend910_9362", "Ascend910_9391"),
        source=_CONFIG + "*/Ascend910_9391.ini",
    ),
    Chip(
        name="950",
        product="Ascend 950PR / 950DT",
        arch="DAV_3510",
        devices=r"950(PR|DT)\w*|91095|ATLAS(950DT|850E?|650E?)",
        examples=("Ascend950PR", "Ascend950DT"),
        source=_CONFIG + "*/Ascend950PR_*.ini",
        sum_on_aicore=_A2.sum_on_aicore,
        casts_on_aicore=_CASTS_950,
        bfloat16=True,
        ctc_kernel="CTCLossV2",
        alpha_multiple=1,
        legacy_path=False,
    ),
)


def _plain(name: str) -> str:
    return re.sub(r"[\s_/-]", "", name.upper()).removeprefix("ASCEND")


def find_chip(name: str | Chip) -> Chip:
    """Look up a chip by any of its names.

    Parameters
    ----------
    name : str or Chip
        A family, a device, a product or an architecture, in any case.

    Returns
    -------
    Chip

    Examples
    --------
    >>> npuops.find_chip("Ascend910B3")
    <Chip A2: Atlas A2, DAV_2201>
    """
    if isinstance(name, Chip):
        return name
    if not isinstance(name, str):
        raise TypeError(
            f'chip is {name!r}, which is not a name; pass a string such as "A2" or "950"'
        )
    plain = _plain(name)
    if plain == "910B":
        raise ValueError(
            f'chip {name!r} is ambiguous. Pass "A2" if the name is from a profile, which writes it '
            "for an Atlas A2, or if it means the family Ascend910B1 to Ascend910B4. "
            'Pass "910A" only if get_device_name() gives it with no digit after the B'
        )
    for chip in CHIPS:
        names = map(_plain, (chip.name, chip.product, chip.arch))
        if plain in names or re.fullmatch(chip.devices, plain):
            return chip
    known = ", ".join(chip.name for chip in CHIPS)
    raise ValueError(
        f"chip {name!r} is unknown; pass one of {known}, or a device name such as Ascend910B3"
    )
