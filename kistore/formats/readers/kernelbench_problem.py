"""The inputs of a KernelBench problem, worked out from its syntax tree. Nothing is executed."""

import ast
import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, TypeAlias

from kistore.manifests.canonical import MAX_SAFE_INTEGER

_MAX_DEPTH = 50
_MAX_ITEMS = 64
_MAX_EXPONENT = 64

_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
}
_CASTS = {
    "float": "fp32",
    "double": "fp64",
    "half": "fp16",
    "bfloat16": "bf16",
    "long": "int64",
    "int": "int32",
    "bool": "bool",
}
_DTYPES = (
    _CASTS
    | {f"float{bits}": f"fp{bits}" for bits in (16, 32, 64)}
    | {name: name for name in ("int8", "uint8", "int16", "int32", "int64")}
)
_FLOATS = ("fp16", "bf16", "fp32", "fp64")
_FACTORIES = ("rand", "randn", "zeros", "ones", "empty")
_KEEP_SHAPE_AND_DTYPE = (
    *("abs", "clone", "contiguous", "cpu", "cuda", "detach", "relu", "tril", "triu"),
    *("softmax", "log_softmax", *(f"{factory}_like" for factory in _FACTORIES)),
)


class UnreadableError(Exception):
    """Only running the file would tell."""


@dataclass(frozen=True)
class Number:
    value: float
    name: str | None = None


@dataclass(frozen=True)
class Tensor:
    shape: tuple[Number, ...]
    dtype: str
    name: str | None = None


@dataclass(frozen=True)
class Problem:
    inputs: list[Tensor | Number]
    # The named numbers that the model is built with.
    settings: list[Number]


Value: TypeAlias = "Number | Tensor | tuple[Value, ...] | list[Value] | UnreadableError"


def read_problem(text: str) -> Problem:
    tree = _parse(text)
    volatile: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Global):
            volatile.update(node.names)
        elif isinstance(node, ast.Attribute) and node.attr.startswith("set_default_"):
            raise UnreadableError(f"line {node.lineno}: it changes PyTorch's defaults")
    module = _Scope({}, volatile)
    for statement in tree.body:
        module.follow(statement)
    inputs = []
    for value in module.returned_by("get_inputs"):
        if isinstance(value, UnreadableError):
            raise value
        if not isinstance(value, Tensor | Number) or (
            isinstance(value, Tensor) and not value.shape
        ):
            raise UnreadableError("an input is neither a tensor with a shape nor a known number")
        inputs.append(value)
    if not inputs:
        raise UnreadableError("get_inputs() returns no inputs")
    try:
        settings = module.returned_by("get_init_inputs")
    except UnreadableError:
        settings = []  # The file's digest still tells this problem from any other.
    return Problem(inputs, [item for item in settings if isinstance(item, Number) and item.name])


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError) as error:
        raise UnreadableError(f"not valid Python: {error}") from None
    except (RecursionError, MemoryError):
        raise UnreadableError("nested too deeply") from None


def _unknown(node: ast.expr | ast.stmt, cause: str = "") -> UnreadableError:
    return UnreadableError(f"line {node.lineno}: {cause or 'only running it would give its value'}")


class _Scope:
    """What is known of each name. An unknown value is the error to raise if it is needed."""

    def __init__(self, names: dict[str, Value], volatile: set[str]) -> None:
        self._names, self._volatile = names, volatile
        self._functions: dict[str, ast.FunctionDef] = {}
        # The names whose values a call could change in place, under that name or another.
        self._mutable = {name for name, value in names.items() if _is_mutable(value)}

    def returned_by(self, name: str) -> list[Value]:
        if (function := self._functions.get(name)) is None:
            raise UnreadableError(f"it defines no {name}()")
        if function.decorator_list or any(ast.iter_child_nodes(function.args)):
            raise _unknown(function, f"{name}() has parameters or a decorator")
        local = _Scope(dict(self._names), self._volatile)
        for statement in function.body:
            if isinstance(statement, ast.Return) and statement.value:
                return list(local._sequence(statement.value, 0))
            if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
                raise _unknown(statement, f"what {name}() returns depends on a branch")
            local.follow(statement)
        raise _unknown(function, f"{name}() returns nothing")

    def follow(self, statement: ast.stmt) -> None:
        try:
            match statement:
                case ast.Assign(targets, source):
                    value = self._value(source, 0)
                    for target in targets:
                        self._assign(target, value)
                case ast.AnnAssign(target, _, ast.expr() as source):
                    self._assign(target, self._value(source, 0))
                case ast.AugAssign(ast.Name(name) as target, op, source) if (
                    name not in self._mutable
                ):
                    old, change = self._value(target, 0), self._value(source, 0)
                    self._assign(target, _combined(old, op, change, statement))
                case ast.FunctionDef(name) | ast.ClassDef(name):
                    self._bind(name, _unknown(statement))
                    if isinstance(statement, ast.FunctionDef):
                        self._functions[name] = statement
                case ast.If(
                    ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]), _, []
                ):
                    pass
                case _:
                    raise _unknown(statement)
        except UnreadableError as error:
            self._forget(statement, error)

    def _bind(self, name: str, value: Value) -> None:
        self._names[name] = value
        self._functions.pop(name, None)
        (self._mutable.add if _is_mutable(value) else self._mutable.discard)(name)

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self._bind(name, value)
            case ast.Tuple(parts) | ast.List(parts) if isinstance(value, tuple | list) and len(
                parts
            ) == len(value):
                for part, item in zip(parts, value, strict=True):
                    self._assign(part, item)
            case _:
                raise _unknown(target)

    def _forget(self, statement: ast.stmt, error: UnreadableError) -> None:
        """Drop whatever a statement that cannot be followed may have changed."""
        for node in ast.walk(statement):
            changed: list[str] = []
            match node:
                case ast.Name(name) if name in self._mutable:
                    changed = list(self._mutable)
                case ast.Name(name, ast.Store() | ast.Del()) | ast.FunctionDef(name):
                    changed = [name]
                case ast.alias("*"):
                    changed = list(self._names)
                case ast.alias(name, alias):
                    changed = [alias or name]
            for name in changed:
                self._bind(name, error)

    def _value(self, node: ast.expr, depth: int) -> Value:
        if (depth := depth + 1) > _MAX_DEPTH:
            raise _unknown(node, "nested too deeply")
        match node:
            case ast.Constant(value):
                is_number = type(value) in (int, float)
                return _number(value, node) if is_number else _unknown(node, "not a number")
            case ast.Name(name):
                if name in self._volatile or name not in self._names:
                    raise _unknown(node, f"{name} is not a constant of this file")
                found = self._names[name]
                return replace(found, name=name) if isinstance(found, Number | Tensor) else found
            case ast.Tuple(items):
                return tuple(self._items(items, depth))
            case ast.List(items):
                return self._items(items, depth)
            case ast.UnaryOp(ast.USub(), operand):
                return _combined(Number(0), ast.Sub(), self._value(operand, depth), node)
            case ast.BinOp(left, op, right):
                return _combined(self._value(left, depth), op, self._value(right, depth), node)
            case ast.Subscript(owner, index):
                row, at = self._sequence(owner, depth), self._value(index, depth)
                if (
                    isinstance(at, Number)
                    and type(at.value) is int
                    and -len(row) <= at.value < len(row)
                ):
                    return row[int(at.value)]
            case ast.Attribute(owner, "shape"):
                return self._tensor(owner, depth).shape
            case ast.Attribute(owner, "T"):
                tensor = self._tensor(owner, depth)
                return Tensor(tensor.shape[::-1], tensor.dtype)
            case ast.Call():
                return self._call(node, depth)
        raise _unknown(node)

    def _items(self, nodes: list[ast.expr], depth: int) -> list[Value]:
        items: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self._sequence(node.value, depth)
            else:
                items.append(self._value(node, depth))
            if len(items) > _MAX_ITEMS:
                raise _unknown(node, f"more than {_MAX_ITEMS} items")
        return items

    def _sequence(self, node: ast.expr, depth: int) -> tuple[Value, ...] | list[Value]:
        if isinstance(value := _known(self._value(node, depth)), tuple | list):
            return value
        raise _unknown(node, "not a list or a tuple")

    def _tensor(self, node: ast.expr, depth: int) -> Tensor:
        if isinstance(value := _known(self._value(node, depth)), Tensor):
            return value
        raise _unknown(node, "not a tensor")

    def _call(self, call: ast.Call, depth: int) -> Tensor:
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        if None in keywords or "out" in keywords:
            raise _unknown(call)
        size = [keywords["size"]] if "size" in keywords else None
        match call.func, call.args:
            case ast.Attribute(ast.Name("torch"), name), arguments if name in _FACTORIES:
                made = Tensor(self._shape(size or arguments, call, depth), "fp32")
            case ast.Attribute(ast.Name("torch"), "randint"), arguments:
                made = Tensor(self._shape(size or arguments[-1:], call, depth), "int64")
            case (ast.Attribute(ast.Name("torch"), name), [owner, *rest]) | (
                ast.Attribute(owner, name),
                [*rest],
            ):
                tensor = self._tensor(owner, depth)
                made = Tensor(tensor.shape, _dtype_after(name, tensor.dtype, rest, call))
            case _:
                raise _unknown(call)
        return replace(made, dtype=_dtype(keywords["dtype"])) if "dtype" in keywords else made

    def _shape(self, nodes: list[ast.expr], call: ast.Call, depth: int) -> tuple[Number, ...]:
        items = self._items(nodes, depth)
        sizes = items[0] if len(items) == 1 and isinstance(items[0], tuple | list) else items
        shape = []
        for size in map(_known, sizes):
            if not isinstance(size, Number) or type(size.value) is not int or size.value < 0:
                raise _unknown(call, "a size is not a whole number of 0 or more")
            shape.append(size)
        return tuple(shape)


def _known(value: Value) -> Value:
    if isinstance(value, UnreadableError):
        raise value
    return value


def _is_mutable(value: Value) -> bool:
    if isinstance(value, tuple):
        return not all(isinstance(item, Number) for item in value)
    return isinstance(value, list | Tensor)


def _dtype(node: ast.expr) -> str:
    match node:
        case ast.Attribute(ast.Name("torch"), name) if name in _DTYPES:
            return _DTYPES[name]
    raise _unknown(node, "not a known dtype")


def _dtype_after(method: str, dtype: str, arguments: list[ast.expr], call: ast.Call) -> str:
    if method in _CASTS:
        return _CASTS[method]
    if method == "to" and len(arguments) == 1:
        return _dtype(arguments[0])
    if method in _KEEP_SHAPE_AND_DTYPE and len(arguments) <= 1:
        return dtype
    raise _unknown(call, f"only running {method}() would give its shape")


def _number(value: Any, node: ast.expr | ast.stmt) -> Number:
    if isinstance(value, complex) or not abs(value) <= MAX_SAFE_INTEGER:
        raise _unknown(node, "a number is out of range")
    return Number(value)


def _combined(left: Value, op: ast.operator, right: Value, node: ast.expr | ast.stmt) -> Value:
    match _known(left), op, _known(right):
        case Number(a), _, Number(b) if type(op) in _ARITHMETIC:
            if isinstance(op, ast.Pow | ast.LShift) and abs(b) > _MAX_EXPONENT:
                raise _unknown(node, "a number is out of range")
            try:
                return _number(_ARITHMETIC[type(op)](a, b), node)
            except (ArithmeticError, TypeError, ValueError) as error:
                raise _unknown(node, str(error)) from None
        case (tuple() | list()) as first, ast.Add(), (tuple() | list()) as second:
            if len(first) + len(second) <= _MAX_ITEMS:
                return type(first)([*first, *second])
        case (tuple() | list()) as first, ast.Mult(), Number(int() as times):
            if len(first) * times <= _MAX_ITEMS:
                return first * times
        case (Tensor() as tensor, _, Number(a)) | (Number(a), _, Tensor() as tensor):
            stays_whole = isinstance(a, int) and isinstance(op, ast.Add | ast.Sub | ast.Mult)
            if tensor.dtype in _FLOATS or (stays_whole and tensor.dtype != "bool"):
                return Tensor(tensor.shape, tensor.dtype)
        case Tensor() as one, _, Tensor() as other if type(op) in _ARITHMETIC:
            if one.dtype == other.dtype and one.dtype in _FLOATS:
                return Tensor(_broadcast(one, other, node), one.dtype)
    raise _unknown(node)


def _broadcast(one: Tensor, other: Tensor, node: ast.expr | ast.stmt) -> tuple[Number, ...]:
    shape = []
    for a, b in zip_longest(one.shape[::-1], other.shape[::-1], fillvalue=Number(1)):
        if a.value != b.value and 1 not in (a.value, b.value):
            raise _unknown(node, "the shapes do not broadcast")
        shape.append(a if b.value in (1, a.value) else b)
    return tuple(shape[::-1])
