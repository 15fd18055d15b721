# With shellcheck on PATH, it checks each step's script too.
conda actionlint actionlint=1.7.12 shellcheck
PATH=$TOOLS/actionlint/bin:$PATH actionlint .github/workflows/*.yml
