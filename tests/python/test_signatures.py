"""How the compiled functions are called, and what `help` and type checkers see of them."""

import ast
import inspect
import pydoc
import weakref
from pathlib import Path
from typing import Literal

import pytest

import tercet as tc

MODULES = [tc, tc.dist, tc.fft, tc.io, tc.linalg, tc.ops, tc.random, tc.runtime, tc.special]
MODULES += [tc.sparse, tc.sparse.linalg]
each_module = pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)


def bare(function):
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return str(inspect.Signature(parameters))


def functions_of(module):
    """The compiled functions, methods and getters."""
    for name in module.__all__:
        value = getattr(module, name)
        for member in vars(value).values() if inspect.isclass(value) else [value]:
            function = member.fget if isinstance(member, property) else member
            if isinstance(function, type(tc.sum)):
                yield function


def test_signatures_have_names_kinds_and_defaults():
    assert bare(tc.sum) == "(x, /, axis=None, *, dtype=None, keepdims=False)"
    assert bare(tc.einsum) == "(subscripts, /, *operands, optimize=True)"
    assert bare(tc.Array.to_device) == "(self, device, *, stream=None, non_blocking=False)"
    assert bare(tc.ones(1).to_device) == "(device, *, stream=None, non_blocking=False)"
    assert bare(tc.Stream.current) == "(device=None)"
    assert (
        bare(tc.random.Generator) == "(seed=None, *, device=None, position=0, algorithm='philox')"
    )
    assert bare(tc.random.Generator(0).random) == "(size=None, dtype=tercet.float64)"


def test_annotations_follow_from_the_types():
    signature = inspect.signature(tc.linalg.polar)
    assert signature.parameters["side"].annotation == Literal["right", "left"]
    assert signature.return_annotation is tc.linalg.PolarResult
    text = pydoc.render_doc(tc.linalg.qr, renderer=pydoc.plaintext)
    assert "mode: Literal['reduced', 'complete', 'r', 'economic', 'full'] = 'reduced'" in text
    assert "Householder" in text


@each_module
def test_every_function_is_annotated_and_documented(module):
    for function in functions_of(module):
        signature = inspect.signature(function)
        assert signature.return_annotation is not signature.empty, function
        for name, parameter in signature.parameters.items():
            assert name == "self" or parameter.annotation is not parameter.empty, function
        assert function.__doc__ or "." in function.__qualname__, function


@pytest.mark.parametrize(
    ("message", "call"),
    [
        (r"solve\(\) missing required argument 'b'", lambda: tc.linalg.solve(1)),
        ("takes at most 2 positional arguments", lambda: tc.linalg.solve_refined(1, 2, True)),
        ("unexpected keyword argument 'c'", lambda: tc.linalg.solve(1, 2, c=3)),
        ("multiple values for argument 'a'", lambda: tc.linalg.solve(1, 2, a=3)),
        ("unexpected keyword argument 'x'", lambda: tc.sum(x=1)),
        ("unexpected keyword argument 'skip'", lambda: tc.io.load("a.csv", skip=1)),
        ("no constructor", lambda: tc.Array()),
        ("needs a new object", lambda: tc.Device("cpu").__init__("cpu")),
    ],
)
def test_a_call_that_does_not_fit_is_a_type_error(message, call):
    with pytest.raises(TypeError, match=message):
        call()


def test_a_method_refuses_an_object_that_was_never_constructed():
    for kind, use in [(tc.Array, len), (tc.Array, tc.sum), (tc.Device, str)]:
        with pytest.raises(tc.ArgumentError, match=f"must be a tercet.{kind.__name__}"):
            use(kind.__new__(kind))


def test_functions_serve_where_pythons_do():
    class Holder:
        total = tc.sum

        def __array__(self, dtype=None, copy=None):
            return tc.ones(3).numpy()

    assert float(Holder().total()) == 3
    assert weakref.ref(tc.sum)() is tc.sum
    assert (tc.linalg.qr.__module__, tc.Array.sum.__qualname__) == ("tercet.linalg", "Array.sum")


@each_module
def test_the_build_writes_a_stub_of_every_compiled_name(module):
    folder = Path(tc.__file__).parent.joinpath("_core", *module.__name__.split(".")[1:])
    stub = ast.parse((folder / "__init__.pyi").read_text())
    declared = {getattr(node, "name", None) for node in stub.body}
    compiled = tc._core
    for part in module.__name__.split(".")[1:]:
        compiled = getattr(compiled, part)
    assert set(compiled.__all__) <= declared
