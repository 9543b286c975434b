#pragma once

#include "protocol/job_spec.h"

namespace bobbin {

/// The option that stands for all others in a CREATE SECRET whose values have been taken out. It gives their number.
constexpr const char* kHiddenOption = "hidden";

/// Moves the values of each CREATE SECRET from the script, and from the parameters that only it uses, to
/// `spec.secrets`. Blanks a SET of S3's keys. Throws a UsageError that holds no value.
void hideSecrets(JobSpec& spec);

}  // namespace bobbin
