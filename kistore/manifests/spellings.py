"""The usual other names of data types."""

_DTYPES = {
    "bf16": "bfloat16 __nv_bfloat16",
    "fp16": "float16 half f16 __half",
    "fp32": "float32 f32 single",
    "fp64": "float64 f64 double",
    "fp8": "float8 f8",
    "fp8_e4m3": "float8_e4m3 float8_e4m3fn fp8_e4m3fn e4m3",
    "fp8_e5m2": "float8_e5m2 e5m2",
    "int8": "i8",
    "int32": "i32",
    "int64": "i64 long",
}
_USUAL = {other: name for name, others in _DTYPES.items() for other in others.split()}


def dtype_named(text: str) -> str:
    word = text.lower().removeprefix("torch.")
    return _USUAL.get(word, word)
