// The planner builds the kernel IR, so it uses the names of that IR as its own.
#pragma once

#include "kernel/kernel.h"
#include "kernel/target.h"

namespace fg::planner {

using kernel::Address;
using kernel::ArgumentId;
using kernel::Bind;
using kernel::binds_of;
using kernel::bound_id;
using kernel::Buffer;
using kernel::combiner_of;
using kernel::Condition;
using kernel::Expression;
using kernel::ExpressionId;
using kernel::for_each_address;
using kernel::Gemm;
using kernel::GemmLoop;
using kernel::GemmShape;
using kernel::identity_of;
using kernel::kCacheLine;
using kernel::Kernel;
using kernel::kTermStep;
using kernel::lane_axis;
using kernel::Limit;
using kernel::Literal;
using kernel::literal_of;
using kernel::Load;
using kernel::MultiplyAdd;
using kernel::Nest;
using kernel::OpenSize;
using kernel::Phase;
using kernel::Position;
using kernel::Reduction;
using kernel::Region;
using kernel::ScratchOffset;
using kernel::SharedOffset;
using kernel::Stage;
using kernel::Store;
using kernel::StridedLoop;
using kernel::Target;
using kernel::Total;
using kernel::UnassignedScratch;
using kernel::word_elements;

}  // namespace fg::planner
