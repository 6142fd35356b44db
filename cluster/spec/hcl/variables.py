"""Works out a file's variables and local values."""

import graphlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from cluster.spec.hcl import syntax, values
from cluster.spec.hcl.constraints import Convert, constraint, constraint_like, unchanged
from cluster.spec.hcl.decode import check_labels, check_names, required
from cluster.spec.hcl.errors import Fault, UnknownName, placed, quoted, reported
from cluster.spec.hcl.evaluate import Scope
from cluster.spec.hcl.lexer import clean
from cluster.spec.hcl.parser import parse_expression, parse_file
from cluster.spec.hcl.syntax import Argument, Block
from cluster.spec.hcl.values import Value

_JSON_KEY = re.compile(r'"([\w-]++)"\s*+:')


class Variable(msgspec.Struct, frozen=True):
    """A declared variable, for a form. `default` is written as a `-var` value is: a string has no quotes."""

    name: str
    description: str
    type: str  # as the file writes it, or empty
    default: str | None  # None also where the default is null
    required: bool


@dataclass(frozen=True)
class Declaration:
    at: int
    variable: Variable
    default: Value
    convert: Convert
    takes_text: bool  # a `-var` value is the text itself, and otherwise an expression
    validations: list[Block]


def declarations(file: Block, text: str, constants: Scope) -> dict[str, Declaration]:
    found: dict[str, Declaration] = {}
    for block in file.blocks:
        for declaring in _variable_blocks(block):
            declaration = _declaration(declaring, text, constants)
            name = declaration.variable.name
            if found.setdefault(name, declaration) is not declaration:
                raise Fault(f"the variable {quoted(name)} is declared twice", declaring.at)
    return found


def _variable_blocks(block: Block) -> list[Block]:
    """`variables { a = 1 }` is short for `variable "a" { default = 1 }`."""
    if block.name == "variables":
        return [Block(each.at, "variable", [each.name], {"default": each}, []) for each in _only_arguments(block)]
    return [block] if block.name == "variable" else []


def _only_arguments(block: Block) -> list[Argument]:
    check_labels(block, 0)
    for inner in block.blocks:
        raise Fault(f"only arguments belong here; write {quoted(inner.name + ' = { … }')}", inner.at)
    return list(block.arguments.values())


def _declaration(block: Block, text: str, constants: Scope) -> Declaration:
    check_labels(block, 1)
    check_names(block, ("description", "type", "default"), ("validation",))
    name = block.labels[0]
    if not name.replace("-", "_").isidentifier():
        raise Fault(f"{quoted(name)} is not a variable name: use letters, digits, dashes and underscores", block.at)
    description, written_type, written_default = map(block.arguments.get, ("description", "type", "default"))
    convert = constraint(written_type.value) if written_type else unchanged
    default = shown = None
    if written_default:
        default = constants.value_as(convert, written_default.value, f"the default of {quoted(name)}")
        if default is not None:
            shown = _written(written_default, text) if isinstance(default, list | dict) else values.to_string(default)
    variable = Variable(
        name=name,
        description=constants.value_as(values.to_string, description.value, "description") if description else "",
        type=_written(written_type, text) if written_type else "",
        default=shown,
        required=written_default is None,
    )
    if written_type:
        takes_text = isinstance(written_type.value, syntax.Reference)
    else:
        convert, takes_text = constraint_like(default), not isinstance(default, list | dict)
    return Declaration(block.at, variable, default, convert, takes_text, block.blocks)


def _written(argument: Argument, text: str) -> str:
    return text[argument.at : argument.end].partition("=")[2].strip()


def variable_values(
    declared: Mapping[str, Declaration],
    given: Mapping[str, str],
    var_files: Sequence[str],
    ambient: Mapping[str, str],
    constants: Scope,
) -> dict[str, Value]:
    """Each wins over those before it: the default, an `ambient` value, each var file, and a `given` value."""
    found = {name: each.default for name, each in declared.items() if not each.variable.required}
    found |= {name: _read_given(text, declared[name], constants) for name, text in ambient.items() if name in declared}
    for number, text in enumerate(var_files, 1):
        source = f"var file {number}" if len(var_files) > 1 else "var file"
        found |= _read_var_file(clean(text, source), source, declared, constants)
    for name, text in given.items():
        if name not in declared:
            raise UnknownName(f"a value is given for {quoted(name)}, but no such variable is declared", name, declared)
        found[name] = _read_given(text, declared[name], constants)
    if missing := [name for name in declared if name not in found]:
        names = ", ".join(map(quoted, missing[:20]))
        subject = f"variable {names} has" if len(missing) == 1 else f"variables {names} have"
        raise Fault(f"the {subject} no value and no default", declared[missing[0]].at)
    return found


def _read_var_file(text: str, source: str, declared: Mapping[str, Declaration], constants: Scope) -> dict[str, Value]:
    """One var file often serves many jobs, so names that this job doesn't declare are passed over."""
    with reported(text, source):
        if text.lstrip().startswith("{"):
            keys = {key[1]: key.start() for key in reversed(list(_JSON_KEY.finditer(text)))}
            given = values.from_json(text)
            entries = [(name, given[name], keys.get(name, 0)) for name in given if name in declared]
        else:
            arguments = [each for each in _only_arguments(parse_file(text)) if each.name in declared]
            entries = [(each.name, constants.value(each.value), each.value.at) for each in arguments]
        found = {}
        for name, value, at in entries:
            with placed(at, f"the variable {quoted(name)}"):
                constants.budget.spend_on(value)
                found[name] = declared[name].convert(value)
        return found


def _read_given(text: str, declaration: Declaration, constants: Scope) -> Value:
    source = f"the value of {quoted(declaration.variable.name)}"
    text = clean(text, source)
    with reported(text, source):
        written = syntax.Literal(0, text) if declaration.takes_text else parse_expression(text)
        return constants.value_as(declaration.convert, written)


def validate(declared: Mapping[str, Declaration], scope: Scope) -> None:
    for name, declaration in declared.items():
        for rule in declaration.validations:
            check_labels(rule, 0)
            check_names(rule, ("condition", "error_message"), ())
            condition, message = required(rule, "condition"), required(rule, "error_message")
            reason = scope.value_as(values.to_string, message.value, "error_message").strip()
            if not scope.value_as(values.to_bool, condition.value, "the condition"):
                raise Fault(f"the value of the variable {quoted(name)} is not valid: {reason}", condition.at)


def with_locals(file: Block, scope: Scope) -> Scope:
    """Local values may refer to each other in any order."""
    written = {each.name: each for block in file.blocks if block.name == "locals" for each in _only_arguments(block)}
    needs = {name: _locals_used(argument, written) for name, argument in written.items()}
    try:
        order = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        path = " needs ".join(map(quoted, cycle[:10]))
        raise Fault(f"local values refer to each other in a circle: {path}", written[cycle[0]].at) from None
    found: dict[str, Value] = {}
    scope = scope.including({"local": found})
    for name in order:
        # A copy, so that `a = local` doesn't come to hold itself.
        found[name] = scope.value_as(lambda value: dict(found) if value is found else value, written[name].value)
    return scope


def _locals_used(argument: Argument, written: Mapping[str, Argument]) -> list[str]:
    used = []
    for node in syntax.walk(argument.value):
        match node:
            case syntax.Reference(name="local", steps=[syntax.Index(key=syntax.Literal(value=str(name))), *_]):
                used.append(name)
    return [name for name in used if name in written]
