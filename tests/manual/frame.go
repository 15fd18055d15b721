// The Go page's snippets follow on from one another.
package main

import (
	"errors"
	"fmt"
	"log"

	"example.com/composimplex"
)

func main() {
	// SNIPPETS
}
