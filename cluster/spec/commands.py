"""Commands for a user to copy into a shell."""

import shlex
from collections.abc import Sequence


def shell_command(*words: str, names: Sequence[str] = ()) -> str:
    """One line that is safe to print and to paste. `names` come last, and none of them can be taken for a flag.

    A flag's value belongs in the flag's own word, as in `-namespace=NAME`.
    """
    end_of_flags = ["--"] if any(name.startswith("-") for name in names) else []
    return " ".join(map(_quoted, [*words, *end_of_flags, *names]))


def _quoted(word: str) -> str:
    if word.isprintable() and not word.startswith("="):  # zsh would expand =NAME
        return shlex.quote(word)
    return f"$'{''.join(map(_escaped, word))}'"


def _escaped(character: str) -> str:
    if character.isprintable() and character not in "\\'":
        return character
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogateescape"))
