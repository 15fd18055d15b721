// The C++ page's snippets follow on from one another. A call that fails throws.

#include <cstdio>

DEFINITIONS

int main() {
    SNIPPETS
}
