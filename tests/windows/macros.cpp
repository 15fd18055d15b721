// The C++ binding compiles among the macros of <windows.h>, such as min, max, near and ERROR.

#include <windows.h>

// MinGW's C++ library removes these two, and Microsoft's does not.
#ifdef __GLIBCXX__
#include <bits/stdc++.h>
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
#endif

#include <composimplex.hpp>
