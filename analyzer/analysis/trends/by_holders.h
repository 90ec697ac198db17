// What is known of a holder is stronger evidence than a trend.
#pragma once

#include "analyzer/analysis/trends/judgement.h"

namespace vramtrace {

// Gives each block its retainers, and moves those that they excuse into milder judgements.
std::vector<Judgement> settle_by_holders(std::vector<Judgement> judgements, HolderTable& holders);

}  // namespace vramtrace
