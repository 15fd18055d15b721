/* The running hash, and the ways of calling the library that feed it. */
#ifndef HASH_H
#define HASH_H

#include <composimplex.h>

enum { RECORDED_ROWS = 8, RECORDED_VOCAB = 49152 };

extern float recorded[RECORDED_ROWS][RECORDED_VOCAB];
extern csx_error error;

void absorb(const void *bytes, size_t count);
void require(int holds, const char *text);
#define REQUIRE(condition) require((condition), #condition)
#define OK(call) require((call) == CSX_OK, #call)

/* Absorbs everything that one kind of call gives for this decoder. */
void run_kind(const char *kind, const csx_decoder *decoder);

#endif
