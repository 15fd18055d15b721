# Makes a program from a page's snippets: awk -v language=c -f snippets.awk PAGE FRAME
#
# It prints the frame, with the page's snippets, in order, in place of the line that holds SNIPPETS. Each goes
# between what stands before and after that word. A snippet that is a static function, and the lines that
# include or import something, take the place of the line that holds DEFINITIONS.

FNR == NR {
    if ($0 == "```" language) {
        inside = first = 1
    } else if ($0 == "```") {
        inside = 0
    } else if (inside) {
        if (first) is_function = /^static /
        if (first && !is_function) count++
        first = 0
        if (is_function || /^(#include|import) /) definitions = definitions $0 "\n"
        else snippets[count] = snippets[count] $0 "\n"
    }
    next
}

/DEFINITIONS/ {
    printf "%s", definitions
    next
}

/SNIPPETS/ {
    if (!count) {
        print "The page has no snippet in " language > "/dev/stderr"
        exit 1
    }
    split($0, around, "SNIPPETS")
    for (i = 1; i <= count; i++) printf "%s\n%s%s\n", around[1], snippets[i], around[2]
    next
}

{ print }
