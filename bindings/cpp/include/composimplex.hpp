// libcomposimplex for C++17. composimplex.h gives the meaning of each field and status.
// SPDX-License-Identifier: MIT OR Apache-2.0
#pragma once

#include "composimplex/admission.hpp"
#include "composimplex/batch.hpp"
#include "composimplex/beam.hpp"
#include "composimplex/config.hpp"
#include "composimplex/decoder.hpp"
#include "composimplex/gpu.hpp"
#include "composimplex/sampler.hpp"
#include "composimplex/snapshot.hpp"
#include "composimplex/verification.hpp"
#include "composimplex/vocabulary.hpp"
