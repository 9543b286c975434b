#include "common/error.h"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/execution/physical_plan_generator.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"
#include "task_runner/row_writer.h"

namespace bobbin {

using duckdb::ExecutionContext;
using duckdb::PhysicalOperator;

namespace {

struct WriterState : duckdb::LocalSinkState {
  std::unique_ptr<RowWriter> writer;
};

class PhysicalOutput : public PhysicalOperator {
 public:
  PhysicalOutput(duckdb::PhysicalPlan& plan, Output output)
      : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, {LogicalType::BOOLEAN}, 0), output_(output) {}

  bool IsSink() const override { return true; }
  bool ParallelSink() const override { return !SinkOrderDependent(); }
  bool SinkOrderDependent() const override { return output_.run.sink.preserveOrderWithinPartition; }
  bool IsSource() const override { return true; }
  duckdb::SourceResultType GetData(ExecutionContext&, DataChunk&, duckdb::OperatorSourceInput&) const override {
    return duckdb::SourceResultType::FINISHED;
  }

  unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(ExecutionContext& context) const override {
    auto state = make_uniq<WriterState>();
    state->writer = makeRowWriter(context.client, children[0].get().types, output_);
    return state;
  }

  duckdb::SinkResultType Sink(ExecutionContext&, DataChunk& chunk, duckdb::OperatorSinkInput& input) const override {
    const vector<string>& notNull = output_.spec.notNull;
    for (idx_t column = 0; column < notNull.size(); ++column) {
      if (!notNull[column].empty() && duckdb::VectorOperations::HasNull(chunk.data[column], chunk.size())) {
        throw duckdb::ConstraintException("NOT NULL constraint failed: %s", notNull[column]);
      }
    }
    output_.run.rowsOut += chunk.size();
    input.local_state.Cast<WriterState>().writer->add(chunk);
    return duckdb::SinkResultType::NEED_MORE_INPUT;
  }

  duckdb::SinkCombineResultType Combine(ExecutionContext&, duckdb::OperatorSinkCombineInput& input) const override {
    input.local_state.Cast<WriterState>().writer->finish();
    return duckdb::SinkCombineResultType::FINISHED;
  }

 private:
  const Output output_;
};

class LogicalOutput : public duckdb::LogicalExtensionOperator {
 public:
  explicit LogicalOutput(Output output) : output_(output) {}

  PhysicalOperator& CreatePlan(ClientContext&, duckdb::PhysicalPlanGenerator& generator) override {
    PhysicalOperator& child = generator.CreatePlan(*children[0]);
    PhysicalOperator& sink = generator.Make<PhysicalOutput>(output_);
    sink.children.push_back(child);
    return sink;
  }

 protected:
  void ResolveTypes() override { types = {LogicalType::BOOLEAN}; }

 private:
  const Output output_;
};

}  // namespace

void addOutputOperator(Plan& plan, Output output) { insertAbove(plan, make_uniq<LogicalOutput>(output)); }

}  // namespace bobbin
