#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "model/world.h"

namespace walpost::model {

// How often each thing happened, which shows that the seeds reach what they are meant to.
using Tally = std::map<std::string, uint64_t>;

// Plays out one seed: traffic and faults for a while, then calm, in which the relay must catch up.
// Gives the first broken promise, or nothing. With `trace`, tells each step on standard error.
std::string Simulate(uint64_t seed, Tally& tally, const Tampering& tampering = {},
                     bool trace = false);

}  // namespace walpost::model
