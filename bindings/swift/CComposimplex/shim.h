/* The installed header, which matches the installed library. */
#include <composimplex.h>
