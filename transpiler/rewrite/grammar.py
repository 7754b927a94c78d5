"""The syntax that the rewriter knows. A function with anything newer is left to Python.

gast drops what it does not know without a word, and the passes could miss a new way to jump or to
bind a name.
"""

import ast

import gast

from .nodes import Node

_NODES = frozenset(
    """
    FunctionDef AsyncFunctionDef ClassDef Return Delete Assign TypeAlias AugAssign AnnAssign For
    AsyncFor While If With AsyncWith Match Raise Try TryStar Assert Import ImportFrom Global
    Nonlocal Expr Pass Break Continue
    BoolOp NamedExpr BinOp UnaryOp Lambda IfExp Dict Set ListComp SetComp DictComp GeneratorExp
    Await Yield YieldFrom Compare Call FormattedValue JoinedStr Constant Attribute Subscript
    Starred Name List Tuple Slice Load Store Del
    And Or Add Sub Mult MatMult Div Mod Pow LShift RShift BitOr BitXor BitAnd FloorDiv Invert Not
    UAdd USub Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn
    comprehension ExceptHandler arguments arg keyword alias withitem match_case
    MatchValue MatchSingleton MatchSequence MatchMapping MatchClass MatchStar MatchAs MatchOr
    TypeVar ParamSpec TypeVarTuple
    """.split()
)
_FIELDS = frozenset(
    """
    annotation arg args asname attr bases body bound cases cause cls comparators context_expr
    conversion ctx decorator_list defaults elt elts exc finalbody format_spec func generators guard
    handlers id ifs is_async items iter key keys keywords kind kw_defaults kwarg kwd_attrs
    kwd_patterns kwonlyargs left level lower module msg name names op operand ops optional_vars
    orelse pattern patterns posonlyargs rest returns right simple slice step subject target targets
    test type type_comment type_params upper value values vararg
    """.split()
).union(gast.TypeVar._fields)  # A newer gast also keeps the default of a type parameter.


def unknown_syntax(tree: Node) -> str | None:
    """A description of the first thing in one of Python's own trees that is not listed."""
    for node in ast.walk(tree):
        node_type = type(node).__name__
        if node_type not in _NODES:
            return f"`{node_type}`"
        for field, value in ast.iter_fields(node):
            if value and field not in _FIELDS:
                return f"`{node_type}.{field}`"
        unpacks_dict = isinstance(node, ast.DictComp) and node.value is None
        if unpacks_dict or isinstance(getattr(node, "elt", None), ast.Starred):
            return "unpacking in a comprehension"
    return None
