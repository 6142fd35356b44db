"""Gives each expression its value."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

from cluster.spec.hcl import syntax, values
from cluster.spec.hcl.constraints import constraint
from cluster.spec.hcl.errors import Fault, OverLimit, UnknownName, placed, quoted
from cluster.spec.hcl.functions import Function
from cluster.spec.hcl.limits import Budget, check_characters
from cluster.spec.hcl.syntax import Node
from cluster.spec.hcl.values import ARITHMETIC, Value

T = TypeVar("T")

# A product keeps fewer digits than a quotient, so that 1 / 3 * 3 is 1.
_PRODUCTS = ARITHMETIC.copy()
_PRODUCTS.prec -= 4
_NUMERIC: dict[str, Callable[[Decimal, Decimal], Value]] = {
    "+": ARITHMETIC.add,
    "-": ARITHMETIC.subtract,
    "*": _PRODUCTS.multiply,
    "/": ARITHMETIC.divide,
    "%": lambda left, right: ARITHMETIC.remainder(left, right) if right else left,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_DECLARED = {"var": "variable", "local": "local value"}
_FAILED = object()


@dataclass(frozen=True, slots=True)
class Scope:
    """Without `functions`, as in a default or a var file, only constants are allowed."""

    budget: Budget
    names: Mapping[str, Value]
    functions: Mapping[str, Function] | None = None

    def including(self, names: Mapping[str, Value]) -> "Scope":
        return Scope(self.budget, {**self.names, **names}, self.functions)

    def value(self, node: Node) -> Value:
        try:
            self.budget.spend()
            return _RULES[type(node)](self, node)
        except Fault as fault:
            fault.at = node.at if fault.at is None else fault.at
            raise

    def value_as(self, convert: Callable[[Value], T], node: Node, subject: str = "") -> T:
        """For a value that is walked or kept, so its whole size is paid for."""
        value = self.value(node)
        with placed(node.at, subject):
            self.budget.spend_on(value)
            return convert(value)

    def attempt(self, node: Node) -> Value:
        try:
            return self.value(node)
        except OverLimit:
            raise
        except Fault:
            return _FAILED


def _reference(scope: Scope, node: syntax.Reference) -> Value:
    if scope.functions is None and node.name not in scope.names:
        raise Fault(f'only constants are allowed here; for the text itself, write "${node.written[:60]}"')
    if node.name not in scope.names:
        return node.written
    value = scope.names[node.name]
    if node.name in _DECLARED and isinstance(value, dict) and node.steps:
        name = scope.value_as(values.to_string, node.steps[0].key)
        if name not in value:
            raise UnknownName(f"the {_DECLARED[node.name]} {quoted(name)} is not declared", name, value)
    return _follow(scope, value, node.steps)


def _follow(scope: Scope, value: Value, steps: Sequence[syntax.Index | syntax.Splat]) -> Value:
    for step in steps:
        if isinstance(step, syntax.Splat):
            items = value if isinstance(value, list) else [] if value is None else [value]
            scope.budget.spend(1 + len(items))
            found = [_follow(scope, item, step.steps) for item in items]
            value = values.List(found) if isinstance(value, values.List | values.Set) else found
        else:
            key = scope.value(step.key)
            with placed(step.at):
                scope.budget.spend_on(key)
                if step.by_name and not isinstance(value, dict):
                    raise values.mismatch(f"a map with the key {quoted(key)}", value)
                value = values.item_at(value, key)
    return value


def _unary(scope: Scope, node: syntax.Unary) -> Value:
    if node.operator == "!":
        return not scope.value_as(values.to_bool, node.operand)
    return scope.value_as(values.to_number, node.operand).copy_negate()


def _operation(scope: Scope, node: syntax.Operation) -> Value:
    result = scope.value(node.first)
    for symbol, operand in node.rest:
        scope.budget.spend_on(result)
        if symbol in ("==", "!="):
            result = (values.identity(result) == scope.value_as(values.identity, operand)) == (symbol == "==")
        elif symbol in ("&&", "||"):
            both = values.to_bool(result), scope.value_as(values.to_bool, operand)
            result = all(both) if symbol == "&&" else any(both)
        else:
            result = _calculate(symbol, values.to_number(result), scope.value_as(values.to_number, operand))
    return result


def _calculate(symbol: str, left: Decimal, right: Decimal) -> Value:
    if symbol == "/" and not right:
        raise Fault("this divides by zero")
    return values.calculate(_NUMERIC[symbol], left, right)


def _conditional(scope: Scope, node: syntax.Conditional) -> Value:
    holds = scope.value_as(values.to_bool, node.condition, "the condition")
    taken, other = (node.then, node.otherwise) if holds else (node.otherwise, node.then)
    result = scope.value(taken)
    # The branch not taken still decides the type: `true ? 1 : "a"` is "1".
    results = [result, "" if isinstance(other, syntax.Template) else scope.attempt(other)]
    if results[1] is _FAILED:
        return result
    with placed(node.at, "the two results"):
        scope.budget.spend_on(results)
        return values.unify(results)[0]


def _turns(scope: Scope, loop: syntax.Loop) -> Iterator[Scope]:
    collection = scope.value(loop.collection)
    with placed(loop.collection.at):
        pairs = values.pairs(collection)
    scope.budget.spend(len(pairs))
    for key, item in pairs:
        yield scope.including({loop.key_name or loop.value_name: key, loop.value_name: item})


def _for(scope: Scope, node: syntax.For) -> Value:
    turns = (
        turn
        for turn in _turns(scope, node.loop)
        if node.condition is None or turn.value_as(values.to_bool, node.condition, "the condition")
    )
    if node.key is None:
        return [turn.value(node.value) for turn in turns]
    result: dict[str, Value] = {}
    for turn in turns:
        key = turn.value_as(values.to_string, node.key, "the key")
        if node.groups:
            result.setdefault(key, []).append(turn.value(node.value))
        elif key in result:
            raise Fault(f'two items have the key {quoted(key)}; write "..." after the value to group them', node.key.at)
        else:
            result[key] = turn.value(node.value)
    return result


def _joined(texts: list[str]) -> str:
    check_characters(sum(map(len, texts)))
    return "".join(texts)


def _template(scope: Scope, node: syntax.Template) -> str:
    return _joined([scope.value_as(values.to_string, part, "within a string") for part in node.parts])


def _template_for(scope: Scope, node: syntax.TemplateFor) -> str:
    return _joined([turn.value(node.body) for turn in _turns(scope, node.loop)])


def _object(scope: Scope, node: syntax.Object) -> Value:
    return {scope.value_as(values.to_string, key, "the key"): scope.value(item) for key, item in node.items}


def _call(scope: Scope, node: syntax.Call) -> Value:
    if scope.functions is None:
        raise Fault("only constants are allowed here; call functions in a locals block")
    if node.name in _SPECIAL_FORMS:
        return _SPECIAL_FORMS[node.name](scope, node.arguments)
    if node.name not in scope.functions:
        known = [*scope.functions, *_SPECIAL_FORMS]
        raise UnknownName(f"Nomad has no function named {quoted(node.name)}", node.name, known)
    arguments = [scope.value(argument) for argument in node.arguments]
    with placed(node.at, f"{node.name}()"):
        if node.expands_last:
            arguments.extend(values.to_sequence(arguments.pop()))
        return scope.functions[node.name].call(arguments, scope.budget)


def _try(scope: Scope, arguments: list[Node]) -> Value:
    if not arguments:
        raise Fault("try() takes at least 1 argument")
    for argument in arguments[:-1]:
        if (value := scope.attempt(argument)) is not _FAILED:
            return value
    return scope.value(arguments[-1])


def _can(scope: Scope, arguments: list[Node]) -> bool:
    if len(arguments) != 1:
        raise Fault("can() takes 1 argument")
    return scope.attempt(arguments[0]) is not _FAILED


def _convert(scope: Scope, arguments: list[Node]) -> Value:
    if len(arguments) != 2:
        raise Fault("convert() takes a value and a type")
    scope.budget.spend(sum(1 for _ in syntax.walk(arguments[1])))
    return scope.value_as(constraint(arguments[1], allow_any=True), arguments[0], "convert()")


# These take expressions, where other functions take values.
_SPECIAL_FORMS: dict[str, Callable[[Scope, list[Node]], Value]] = {"try": _try, "can": _can, "convert": _convert}
_RULES: dict[type[Node], Callable[[Scope, Any], Value]] = {
    syntax.Literal: lambda scope, node: node.value,
    syntax.Tuple: lambda scope, node: [scope.value(item) for item in node.items],
    syntax.Traversal: lambda scope, node: _follow(scope, scope.value(node.start), node.steps),
    syntax.Object: _object,
    syntax.Reference: _reference,
    syntax.Call: _call,
    syntax.Unary: _unary,
    syntax.Operation: _operation,
    syntax.Conditional: _conditional,
    syntax.For: _for,
    syntax.Template: _template,
    syntax.TemplateFor: _template_for,
}
