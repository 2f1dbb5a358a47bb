"""C in the manner of firmware, drawn at random: no two functions or runs are alike."""

import random
import string
from collections.abc import Iterator
from pathlib import Path

FUNCTIONS_A_FILE = 12
HEADER = """\
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define ROOM 64
#define LOW(word) ((word) & 0xff)
struct frame { uint8_t data[ROOM]; size_t size; int state; struct frame *next; };
"""
# $a and $b are locals, $n a number, $w a word, and $f an earlier function.
STATEMENTS = [
    "$a = LOW($b + $n) ^ frame->data[$n];",
    "$b += ${w}_read(frame, $a);",
    "if ($a > $n)\n        return -$n;",
    "if (frame->state == $n && $b < $a) {\n        frame->state = LOW($a);\n        $b--;\n    }",
    "for (size_t i = 0; i < frame->size && i < ROOM; i++)\n        $a += frame->data[i] * $n;",
    "for (struct frame *at = frame; at; at = at->next)\n        $b |= at->state & $n;",
    'snprintf(text, sizeof text, "$w %d", $a);\n    ${w}_log(text);',
    "switch (frame->state) {\n    case $n:\n        $a = $b;\n        break;\n"
    "    default:\n        $b = $n;\n    }",
    "char *${w} = malloc(ROOM);\n    if (!${w})\n        return -1;\n"
    "    memcpy(${w}, frame->data, $n);\n    $a += ${w}[0];\n    free(${w});",
    "/* The $w comes before the checksum. */\n    $a = $f(frame, $b);",
]


def functions(draw: random.Random) -> Iterator[str]:
    """Each has about 25 lines."""

    def word() -> str:
        return "".join(draw.choices(string.ascii_lowercase, k=8))

    names = ["board_poll"]
    while True:
        name, a, b = word(), word(), word()
        body = (
            string.Template(form).substitute(
                a=a, b=b, n=draw.randrange(1, 64), w=word(), f=draw.choice(names[-30:])
            )
            for form in draw.choices(STATEMENTS, k=draw.randint(3, 10))
        )
        start = [f"int {b} = {draw.randrange(99)};", "char text[ROOM];"]
        lines = "".join(f"    {line}\n" for line in [*start, *body, f"return {a} + {b};"])
        yield f"int {name}(struct frame *frame, int {a})\n{{\n{lines}}}\n\n"
        names.append(name)


def write_tree(folder: Path, bodies: list[str]) -> Path:
    folder.mkdir()
    (folder / "frame.h").write_text(HEADER)
    for first in range(0, len(bodies), FUNCTIONS_A_FILE):
        text = "".join(bodies[first : first + FUNCTIONS_A_FILE])
        (folder / f"{first}.c").write_text(f'#include "frame.h"\n\n{text}')
    return folder
