"""Builds expressions from tokens."""

from msgspec.structs import replace

from cluster.spec.hcl import syntax
from cluster.spec.hcl.errors import Fault, placed
from cluster.spec.hcl.lexer import Lexer, Token
from cluster.spec.hcl.syntax import Index, Literal, Node, Reference, Splat
from cluster.spec.hcl.templates import TemplateParser
from cluster.spec.hcl.values import to_number

_LOOSEST_FIRST = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="), ("+", "-"), ("*", "/", "%"))
_BINDING = {operator: level for level, operators in enumerate(_LOOSEST_FIRST) for operator in operators}
_KEYWORDS = {"true": True, "false": False, "null": None}


class ExpressionParser:
    def __init__(self, lexer: Lexer) -> None:
        self.lexer = lexer

    def expression(self) -> Node:
        condition = self._operation(0)
        if not self.lexer.accept("?"):
            return condition
        with self.lexer.nested():
            then = self.expression()
            self.lexer.expect(":", '":" and the value for when the condition is false')
            return syntax.Conditional(condition.at, condition, then, self.expression())

    def string(self, opener: Token) -> Node:
        return TemplateParser(self.lexer, self.expression, self._loop).parse(opener)

    def _operation(self, loosest: int) -> Node:
        first, rest = self._operand(), []
        while (binding := _BINDING.get(self.lexer.peek().kind, -1)) >= loosest:
            operator = self.lexer.take().kind
            with self.lexer.nested():
                rest.append((operator, self._operation(binding + 1)))
        return syntax.Operation(first.at, first, rest) if rest else first

    def _operand(self) -> Node:
        if self.lexer.peek().kind in ("-", "!"):
            operator = self.lexer.take()
            with self.lexer.nested():
                return syntax.Unary(operator.at, operator.kind, self._operand())
        start = self.term()
        steps = self._steps()
        return syntax.Traversal(start.at, start, steps) if steps else start

    def term(self) -> Node:
        lexer = self.lexer
        if lexer.peek().kind not in ("number", "name", '"', "heredoc", "(", "[", "{"):
            raise lexer.unexpected("a value")
        token = lexer.take()
        if token.kind == "number":
            return _number(token)
        if token.kind == "name":
            return self._named(token)
        if token.kind in ('"', "heredoc"):
            return self.string(token)
        is_for = token.kind != "(" and lexer.next_word() == "for"
        with lexer.nested(skip_newlines=is_for or token.kind != "{"):
            if is_for:
                return self._for(token)
            if token.kind == "[":
                return self._tuple(token)
            if token.kind == "{":
                return self._object(token)
            inner = self.expression()
            lexer.expect(")")
            return syntax.Traversal(token.at, inner, [])

    def _named(self, name: Token) -> Node:
        if self.lexer.accept("("):
            with self.lexer.nested(skip_newlines=True):
                return self._call(name)
        if name.text in _KEYWORDS:
            return Literal(name.at, _KEYWORDS[name.text])
        steps = []
        while self.lexer.at_constant_step():
            steps.append(self._index(self.lexer.take()))
        return Reference(name.at, name.text, steps, f"${{{self.lexer.text[name.at : self.lexer.position]}}}")

    def _steps(self) -> list[Index | Splat]:
        lexer = self.lexer
        steps: list[Index | Splat] = []
        while lexer.peek().kind in (".", "["):
            opener = lexer.take()
            if not lexer.accept("*"):
                steps.append(self._index(opener))
            elif opener.kind == "[":
                lexer.expect("]")
                with lexer.nested():
                    steps.append(Splat(opener.at, self._steps()))
            else:
                steps.append(splat := Splat(opener.at, []))
                while lexer.peek().kind == ".":
                    splat.steps.append(self._index(lexer.take()))
        return steps

    def _index(self, opener: Token) -> Index:
        lexer = self.lexer
        if opener.kind == "[":
            with lexer.nested(skip_newlines=True):
                key = self.expression()
                lexer.expect("]")
            return Index(opener.at, key)
        if lexer.peek().kind != "number":
            name = lexer.name('a name after "."')
            return Index(name.at, Literal(name.at, name.text), by_name=True)
        if "." in lexer.peek().text:
            raise Fault("two numbers cannot follow each other after dots; write them as [1][2]", opener.at)
        return Index(opener.at, _number(lexer.take()))

    def _call(self, name: Token) -> Node:
        arguments, expands_last = [], False
        while self.lexer.peek().kind != ")":
            arguments.append(self.expression())
            expands_last = self.lexer.accept("...")
            if expands_last or not self.lexer.accept(","):
                break
        self.lexer.expect(")", '"," or ")"')
        return syntax.Call(name.at, name.text, arguments, expands_last)

    def _tuple(self, opener: Token) -> Node:
        items = []
        while self.lexer.peek().kind != "]":
            items.append(self.expression())
            if not self.lexer.accept(","):
                break
        self.lexer.expect("]", '"," or "]"')
        return syntax.Tuple(opener.at, items)

    def _object(self, opener: Token) -> Node:
        lexer, items = self.lexer, []
        lexer.skip_newlines()
        while lexer.peek().kind != "}":
            key = self._key()
            if not lexer.accept(":"):
                lexer.expect("=", '"=" after the key')
            items.append((key, self.expression()))
            if not (lexer.accept(",") or lexer.accept("\n")):
                break
            lexer.skip_newlines()
        lexer.expect("}", '",", a new line or "}"')
        return syntax.Object(opener.at, items)

    def _key(self) -> Node:
        first = self.lexer.peek()
        key = self.expression()
        if first.kind == "name" and self.lexer.position == first.end:
            return Literal(first.at, first.text)
        if first.kind == "name" and isinstance(key, Reference):
            raise Fault("a key with dots needs quotes, or parentheses if it is a reference", first.at)
        return key

    def _loop(self) -> syntax.Loop:
        """What follows the word `for`."""
        first = self.lexer.name('a name after "for"')
        second = self.lexer.name('a second name after ","') if self.lexer.accept(",") else None
        self.lexer.expect("in")
        loop = syntax.Loop(first.at, None, first.text, self.expression())
        return replace(loop, key_name=first.text, value_name=second.text) if second else loop

    def _for(self, opener: Token) -> Node:
        lexer, key = self.lexer, None
        lexer.expect("for")
        loop = self._loop()
        lexer.expect(":")
        if opener.kind == "{":
            key = self.expression()
            lexer.expect("=>")
        value = self.expression()
        groups = key is not None and lexer.accept("...")
        condition = self.expression() if lexer.accept("if") else None
        lexer.expect("]" if key is None else "}")
        return syntax.For(opener.at, loop, key, value, condition, groups)


def _number(token: Token) -> Literal:
    with placed(token.at):
        return Literal(token.at, to_number(token.text))
