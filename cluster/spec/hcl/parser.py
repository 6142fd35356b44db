"""Builds blocks and arguments from tokens."""

from cluster.spec.hcl.errors import Fault, quoted
from cluster.spec.hcl.expressions import ExpressionParser
from cluster.spec.hcl.lexer import Lexer, Token
from cluster.spec.hcl.syntax import Argument, Block, Literal, Node

_AS_MAP = 'for such keys, write a map with "=", as in meta = { "a.b" = "c" }'


def parse_file(text: str) -> Block:
    return _BlockParser(text).file()


def parse_hcl1_file(text: str) -> Block:
    return _Hcl1Parser(text).file()


def parse_expression(text: str) -> Node:
    lexer = Lexer(text)
    with lexer.nested(skip_newlines=True):
        expression = ExpressionParser(lexer).expression()
        lexer.expect("", "the end of the value")
    return expression


class _BlockParser:
    def __init__(self, text: str) -> None:
        self.lexer = Lexer(text)
        self.expressions = ExpressionParser(self.lexer)

    def file(self) -> Block:
        file = Block(0, "", [], {}, [])
        self._fill(file)
        if self.lexer.peek().kind == "}":
            raise Fault('this "}" closes no block', self.lexer.peek().at)
        return file

    def _fill(self, block: Block) -> None:
        lexer = self.lexer
        lexer.skip_newlines()
        while lexer.peek().kind not in ("}", "end"):
            name = self._item_name()
            if lexer.accept("="):
                self._argument(block, name)
            else:
                block.blocks.append(self._block(name))
            if lexer.peek().kind == ",":
                raise Fault("arguments and blocks are separated by new lines, not commas", lexer.peek().at)
            if lexer.peek().kind != "end":
                lexer.expect("\n", f"a new line after {quoted(name.text)}")
            lexer.skip_newlines()

    def _item_name(self) -> Token:
        if self.lexer.peek().kind == '"':
            raise Fault(f"argument names must not be quoted; {_AS_MAP}", self.lexer.peek().at)
        if self.lexer.peek().kind == "{":
            raise Fault(
                'this "{" follows no block name; if the file is JSON, it must have no comments', self.lexer.peek().at
            )
        name = self.lexer.name("an argument or a block")
        if self.lexer.peek().kind == ".":
            raise Fault(f"argument names must not contain dots; {_AS_MAP}", name.at)
        return name

    def _argument(self, block: Block, name: Token) -> None:
        if name.text in block.arguments:
            raise Fault(f"the argument {quoted(name.text)} is set twice", name.at)
        value = self.expressions.expression()
        block.arguments[name.text] = Argument(name.at, name.text, value, self.lexer.position)

    def _block(self, name: Token) -> Block:
        lexer = self.lexer
        block = Block(name.at, name.text, [], {}, [])
        while lexer.peek().kind in ("name", '"'):
            block.labels.append(self._label())
        lexer.expect("{", f'"=" after the argument {quoted(name.text)}, or "{{" to open a block')
        with lexer.nested():
            if lexer.peek().kind in ("newline", "}", "end"):
                self._fill(block)
            else:
                self._fill_from_same_line(block)
        if lexer.peek().kind == "end":
            raise Fault(f'the block {quoted(name.text)} is never closed with "}}"', name.at)
        end = lexer.peek().end
        lexer.expect("}", '"}" (a block that starts on one line holds one argument and ends on that line)')
        return Block(block.at, block.name, block.labels, block.arguments, block.blocks, end)

    def _fill_from_same_line(self, block: Block) -> None:
        name = self._item_name()
        self.lexer.expect("=", '"=" (a block on one line holds one argument and no blocks)')
        self._argument(block, name)

    def _label(self) -> str:
        token = self.lexer.take()
        if token.kind == "name":
            return token.text
        label = self.expressions.string(token)
        if not isinstance(label, Literal):
            raise Fault('a label cannot hold "${…}"; compute labels with a dynamic block', token.at)
        return str(label.value)


class _Hcl1Parser(_BlockParser):
    """Nomad reads quotas as HCL 1: names may be quoted, a block may follow "=", and any space or a comma separates."""

    def _fill(self, block: Block) -> None:
        lexer = self.lexer
        lexer.skip_newlines()
        while lexer.peek().kind not in ("}", "end"):
            name = self._item_name()
            if lexer.accept("=") and lexer.peek().kind != "{":
                self._argument(block, name)
            else:
                block.blocks.append(self._block(name))
            lexer.accept(",")
            lexer.skip_newlines()

    def _item_name(self) -> Token:
        first = self.lexer.peek()
        return first._replace(text=self._label()) if first.kind == '"' else super()._item_name()

    def _fill_from_same_line(self, block: Block) -> None:
        self._fill(block)
