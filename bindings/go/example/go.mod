module example.com/composimplex-example

go 1.26

require example.com/composimplex v0.0.0

replace example.com/composimplex => ../
