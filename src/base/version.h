#pragma once

namespace walpost {

const char* Version();

}  // namespace walpost
