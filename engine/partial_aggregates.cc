#include "engine/partial_aggregates.h"

#include <set>

#include "duckdb/main/extension/extension_loader.hpp"
#include "engine/fields.h"
#include "engine/quantile_digests.h"

namespace bobbin {

using duckdb::AggregateFunction;
using duckdb::AggregateInputData;
using duckdb::AggregateType;
using duckdb::BoundAggregateExpression;
using duckdb::data_ptr_t;
using duckdb::FunctionData;
using duckdb::UnifiedVectorFormat;

namespace {

struct AddCounts {
  template <class State>
  static void Initialize(State& state) {
    state = 0;
  }
  template <class Input, class State, class>
  static void Operation(State& state, const Input& input, duckdb::AggregateUnaryInput&) {
    state += input;
  }
  template <class Input, class State, class>
  static void ConstantOperation(State& state, const Input& input, duckdb::AggregateUnaryInput&, idx_t count) {
    state += input * static_cast<int64_t>(count);
  }
  template <class State, class>
  static void Combine(const State& source, State& target, AggregateInputData&) {
    target += source;
  }
  template <class Result, class State>
  static void Finalize(State& state, Result& result, duckdb::AggregateFinalizeData&) {
    result = state;
  }
  static bool IgnoreNull() { return true; }
};

AggregateFunction sumOfCountsFunction() {
  auto function =
      AggregateFunction::UnaryAggregate<int64_t, int64_t, int64_t, AddCounts>(LogicalType::BIGINT, LogicalType::BIGINT);
  function.name = kSumOfCounts;
  function.null_handling = duckdb::FunctionNullHandling::SPECIAL_HANDLING;
  return function;
}

/// The aggregate whose state is carried. Callbacks get it as their function's info or as their bind data.
struct Inner : duckdb::AggregateFunctionInfo {
  explicit Inner(Expr expression)
      : expression(std::move(expression)),
        aggregate(this->expression->Cast<BoundAggregateExpression>()),
        stateSize(aggregate.function.state_size(aggregate.function)) {}

  AggregateInputData input(const AggregateInputData& outer) const {
    return {aggregate.bind_info.get(), outer.allocator, outer.combine_type};
  }

  bool hasDigest() const { return aggregate.function.name == "approx_quantile"; }

  const Expr expression;
  BoundAggregateExpression& aggregate;
  const idx_t stateSize;
};

constexpr const char* kCarrier = "__bobbin_state";

/// Which of a carrier's ends hold states, in place of the inner aggregate's arguments and value.
struct Ends {
  bool takesStates = false;
  bool givesStates = false;
};

struct CarrierData : FunctionData {
  CarrierData(shared_ptr<Inner> inner, Ends ends) : inner(std::move(inner)), ends(ends) {}
  unique_ptr<FunctionData> Copy() const override { return make_uniq<CarrierData>(inner, ends); }
  bool Equals(const FunctionData& other) const override { return inner == other.Cast<CarrierData>().inner; }

  shared_ptr<Inner> inner;
  Ends ends;
};

const Inner& innerOf(const AggregateInputData& input) { return *input.bind_data->Cast<CarrierData>().inner; }

void writeStates(Vector& states, AggregateInputData& input, Vector& result, idx_t count, idx_t offset) {
  UnifiedVectorFormat format;
  states.ToUnifiedFormat(count, format);
  const Inner& inner = innerOf(input);
  const bool hasDigest = inner.hasDigest();
  for (idx_t row = 0; row < count; ++row) {
    data_ptr_t state = UnifiedVectorFormat::GetData<data_ptr_t>(format)[format.sel->get_index(row)];
    duckdb::FlatVector::GetData<duckdb::string_t>(result)[offset + row] =
        hasDigest ? duckdb::StringVector::AddStringOrBlob(result, centroidsOf(state))
                  : duckdb::StringVector::AddStringOrBlob(result, duckdb::const_char_ptr_cast(state), inner.stateSize);
  }
}

void absorbStates(Vector blobs[], AggregateInputData& input, idx_t, Vector& states, idx_t count) {
  const Inner& inner = innerOf(input);
  const idx_t stride = duckdb::AlignValue<idx_t, alignof(std::max_align_t)>(inner.stateSize);
  const auto aligned = std::make_unique_for_overwrite<duckdb::data_t[]>(stride * count);
  UnifiedVectorFormat format;
  blobs[0].ToUnifiedFormat(count, format);
  Vector sources(LogicalType::POINTER, count);
  for (idx_t row = 0; row < count; ++row) {
    data_ptr_t source = duckdb::FlatVector::GetData<data_ptr_t>(sources)[row] = &aligned[row * stride];
    std::memcpy(source, UnifiedVectorFormat::GetData<duckdb::string_t>(format)[format.sel->get_index(row)].GetData(),
                inner.stateSize);
  }
  states.Flatten(count);
  AggregateInputData forwarded = inner.input(input);
  inner.aggregate.function.combine(sources, states, forwarded, count);
}

void absorbDigests(Vector blobs[], AggregateInputData&, idx_t, Vector& states, idx_t count) {
  blobs[0].Flatten(count);
  states.Flatten(count);
  for (idx_t row = 0; row < count; ++row) {
    const auto& centroids = duckdb::FlatVector::GetData<duckdb::string_t>(blobs[0])[row];
    addCentroids(duckdb::FlatVector::GetData<data_ptr_t>(states)[row], {centroids.GetData(), centroids.GetSize()});
  }
}

void takeArguments(AggregateFunction& function, const AggregateFunction& inner) {
  function.arguments = inner.arguments;
  function.update = [](Vector arguments[], AggregateInputData& input, idx_t argumentCount, Vector& states,
                       idx_t count) {
    AggregateInputData forwarded = innerOf(input).input(input);
    innerOf(input).aggregate.function.update(arguments, forwarded, argumentCount, states, count);
  };
  if (!inner.simple_update) return;
  function.simple_update = [](Vector arguments[], AggregateInputData& input, idx_t argumentCount, data_ptr_t state,
                              idx_t count) {
    AggregateInputData forwarded = innerOf(input).input(input);
    innerOf(input).aggregate.function.simple_update(arguments, forwarded, argumentCount, state, count);
  };
}

void writeValues(Vector& states, AggregateInputData& input, Vector& result, idx_t count, idx_t offset) {
  AggregateInputData forwarded = innerOf(input).input(input);
  innerOf(input).aggregate.function.finalize(states, forwarded, result, count, offset);
}

unique_ptr<FunctionData> bindCarrier(AggregateFunction& function, Expr aggregate, Ends ends) {
  const auto inner = make_shared_ptr<Inner>(std::move(aggregate));
  function.function_info = inner;
  function.varargs = LogicalType::INVALID;
  function.state_size = [](const AggregateFunction& self) { return self.function_info->Cast<Inner>().stateSize; };
  function.initialize = [](const AggregateFunction& self, data_ptr_t state) {
    const auto& carried = self.function_info->Cast<Inner>();
    // Padding travels too, and must not make equal states look different.
    std::memset(state, 0, carried.stateSize);
    carried.aggregate.function.initialize(carried.aggregate.function, state);
  };
  function.combine = [](Vector& sources, Vector& targets, AggregateInputData& input, idx_t count) {
    AggregateInputData forwarded = innerOf(input).input(input);
    innerOf(input).aggregate.function.combine(sources, targets, forwarded, count);
  };
  if (inner->aggregate.function.destructor) {
    function.destructor = [](Vector& states, AggregateInputData& input, idx_t count) {
      AggregateInputData forwarded = innerOf(input).input(input);
      innerOf(input).aggregate.function.destructor(states, forwarded, count);
    };
  }
  if (ends.takesStates) {
    function.arguments = {LogicalType::BLOB};
    function.update = inner->hasDigest() ? absorbDigests : absorbStates;
  } else {
    takeArguments(function, inner->aggregate.function);
  }
  function.return_type = ends.givesStates ? LogicalType::BLOB : inner->aggregate.return_type;
  function.finalize = ends.givesStates ? writeStates : writeValues;
  return make_uniq<CarrierData>(inner, ends);
}

AggregateFunction carrierFunction() {
  AggregateFunction function(kCarrier, {}, LogicalType::ANY, nullptr, nullptr, nullptr, nullptr, nullptr,
                             duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.varargs = LogicalType::ANY;
  function.bind = [](ClientContext&, AggregateFunction& self, Exprs&) -> unique_ptr<FunctionData> {
    throw duckdb::BinderException("%s is internal to Bobbin", self.name);
  };
  function.serialize = [](duckdb::Serializer& out, const optional_ptr<FunctionData> data, const AggregateFunction&) {
    const auto& carrier = data->Cast<CarrierData>();
    FieldWriter{out}(carrier.inner->expression, carrier.ends.takesStates, carrier.ends.givesStates);
  };
  function.deserialize = [](duckdb::Deserializer& in, AggregateFunction& self) {
    Expr aggregate;
    Ends ends;
    FieldReader{in}(aggregate, ends.takesStates, ends.givesStates);
    return bindCarrier(self, std::move(aggregate), ends);
  };
  return function;
}

const CarrierData* asCarrier(const BoundAggregateExpression& aggregate) {
  return aggregate.function.name == kCarrier ? &aggregate.bind_info->Cast<CarrierData>() : nullptr;
}

Ends endsOf(const BoundAggregateExpression& aggregate) {
  return asCarrier(aggregate) ? asCarrier(aggregate)->ends : Ends{};
}

Expr carry(const BoundAggregateExpression& aggregate, Ends ends, Exprs arguments, Expr filter, AggregateType type) {
  const CarrierData* carrier = asCarrier(aggregate);
  AggregateFunction function = carrierFunction();
  unique_ptr<FunctionData> data =
      bindCarrier(function, carrier ? carrier->inner->expression->Copy() : aggregate.Copy(), ends);
  return make_uniq<BoundAggregateExpression>(function, std::move(arguments), std::move(filter), std::move(data), type);
}

}  // namespace

bool picksByRowOrder(const Expr& call) {
  const string& name = callOf(call).function.name;
  return name == "first" || name == "last" || name == "arbitrary" || name == "any_value";
}

const string& aggregateNameOf(const BoundAggregateExpression& call) {
  const CarrierData* carrier = asCarrier(call);
  return carrier ? carrier->inner->aggregate.function.name : call.function.name;
}

void registerPartialAggregates(duckdb::DatabaseInstance& database) {
  duckdb::ExtensionLoader loader(database, "bobbin");
  loader.RegisterFunction(sumOfCountsFunction());
  loader.RegisterFunction(carrierFunction());
}

Expr sumOfCounts(Expr counts) {
  return make_uniq<BoundAggregateExpression>(sumOfCountsFunction(), listOf(std::move(counts)), nullptr, nullptr,
                                             AggregateType::NON_DISTINCT);
}

bool hasPortableState(const BoundAggregateExpression& aggregate) {
  static const std::set<string> kFlat = {"approx_count_distinct",
                                         "avg",
                                         "corr",
                                         "count_if",
                                         "countif",
                                         "covar_pop",
                                         "covar_samp",
                                         "favg",
                                         "fsum",
                                         "kahan_sum",
                                         "kurtosis",
                                         "kurtosis_pop",
                                         "mean",
                                         "regr_avgx",
                                         "regr_avgy",
                                         "regr_count",
                                         "regr_intercept",
                                         "regr_r2",
                                         "regr_slope",
                                         "regr_sxx",
                                         "regr_sxy",
                                         "regr_syy",
                                         "sem",
                                         "skewness",
                                         "stddev",
                                         "stddev_pop",
                                         "stddev_samp",
                                         "sumkahan",
                                         "var_pop",
                                         "var_samp",
                                         "variance"};
  return asCarrier(aggregate) || aggregate.function.name == "approx_quantile" ||
         (kFlat.contains(aggregate.function.name) && !aggregate.function.destructor);
}

Expr exportState(const BoundAggregateExpression& aggregate) {
  return carry(aggregate, {endsOf(aggregate).takesStates, true}, copyOf(aggregate.children),
               aggregate.filter ? aggregate.filter->Copy() : nullptr, aggregate.aggr_type);
}

bool givesState(const Expr& call) { return endsOf(callOf(call)).givesStates; }

Expr mergeStates(const BoundAggregateExpression& aggregate, Expr states) {
  return carry(aggregate, {true, endsOf(aggregate).givesStates}, listOf(std::move(states)), nullptr,
               AggregateType::NON_DISTINCT);
}

}  // namespace bobbin
