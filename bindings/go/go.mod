module example.com/composimplex

go 1.26
