// Building graphs, and what launching one does to memory.
#pragma once

#include "books/books.h"

namespace sim {

CUgraph create_graph();
CUgraph clone_graph(const Graph& original);
void destroy_graph(CUgraph handle);

CUgraphNode add_node(Graph& graph, const Nodes& dependencies, Step step);
void add_dependency(Graph& graph, CUgraphNode from, CUgraphNode to);
// Fills in `parameters.dptr`.
CUgraphNode add_allocation_node(Graph& graph, const Nodes& dependencies,
                                CUDA_MEM_ALLOC_NODE_PARAMS& parameters);
CUgraphNode add_free_node(Graph& graph, const Nodes& dependencies, CUdeviceptr address);

CUgraphExec instantiate(const Graph& graph, Context& context, cuuint64_t flags);
// Changes nothing unless it returns success. Otherwise the answer names the node at fault, if any.
CUgraphExecUpdateResultInfo update(GraphExec& instance, const Graph& graph);
void replace_step(GraphExec& instance, CUgraphNode node, Step step);

// Refuses a launch whose memory nodes would fail. Otherwise reserves what they need, and frees what
// the instance frees automatically.
void prepare_launch(const GraphExec& instance);
void run_memory_step(const Step& step);

}  // namespace sim
