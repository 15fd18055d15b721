/* The C client's assertions, and its parts. */
#ifndef CHECK_H
#define CHECK_H

#include <composimplex.h>
#include <math.h>
#include <string.h>

extern csx_error error;

void check(int holds, const char *text, const char *file, int line);
#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define CHECK_NEAR(found, expected) CHECK(fabs((found) - (expected)) < 1e-4)
#define CHECK_OK(call) CHECK((call) == CSX_OK && error.message[0] == 0)
#define CHECK_FAILS(call, status, cause) CHECK((call) == (status) && strstr(error.message, cause))
#define CHECK_REFUSED(call, cause) CHECK_FAILS(call, CSX_INVALID_ARGUMENT, cause)

csx_decoder *decoder_of(const char *config);

void test_hosts(void);
void test_core(void);
void test_batch(void);
void test_sequences(void);
void test_drafts(void);
void test_engines(void);
void test_second_row(void);
void test_handles(void);
void test_custom_terms(void);
void test_snapshots(void);
void test_import(void);
void test_admission(void);
void test_gpu_plans(void);

#endif
