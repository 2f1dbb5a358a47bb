#!/usr/bin/env bash
# Draws the picture in the README:
#   ferrule demo | deploy/package/demo-picture.sh >docs/demo.svg
set -euo pipefail
{ echo '$ ferrule demo' && cat; } | awk -v columns=112 '
function draw(text) {
    gsub(/&/, "\\&amp;", text)
    gsub(/</, "\\&lt;", text)
    if (text != "")
        body = body sprintf("<text x=\"16\" y=\"%d\" class=\"%s\">%s</text>\n", 26 + 17 * rows, kind, text)
    rows++
}
{
    kind = /^[^ ]/ ? "heading" : /ALERT/ ? "alert" : /REFUSED/ ? "refusal" : "plain"
    for (rest = $0; length(rest) > columns; rest = "       " substr(rest, cut)) {
        for (cut = columns; cut > columns / 2 && substr(rest, cut, 1) != " ";)
            cut--
        draw(substr(rest, 1, cut - 1))
    }
    draw(rest)
}
END {
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"", 32 + 7.3 * columns, 26 + 17 * rows
    printf " viewBox=\"0 0 %d %d\">\n", 32 + 7.3 * columns, 26 + 17 * rows
    print "<style>text{font:12px monospace;white-space:pre;fill:#c9d1d9}"
    print ".heading{fill:#fff;font-weight:bold}.alert{fill:#e3b341}.refusal{fill:#56d364}</style>"
    printf "<rect width=\"100%%\" height=\"100%%\" rx=\"8\" fill=\"#161b22\"/>\n%s</svg>\n", body
}'
