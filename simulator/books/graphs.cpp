#include "books/graphs.h"

#include "books/blocks.h"
#include "books/pools.h"

namespace sim {
namespace {

bool has_memory_nodes(const Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(),
                     [](CUgraphNode node) { return !!books().nodes.at(node).step.allocation; });
}

std::shared_ptr<std::vector<Step>> steps_of(const Graph& graph) {
  auto steps = std::make_shared<std::vector<Step>>();
  for (CUgraphNode node : graph.nodes) steps->push_back(books().nodes.at(node).step);
  return steps;
}

Topology topology_of(const Graph& graph) {
  std::map<CUgraphNode, size_t> places;
  Topology topology;
  for (CUgraphNode node : graph.nodes) {
    places[node] = topology.size();
    std::vector<size_t>& own = topology.emplace_back();
    for (CUgraphNode each : books().nodes.at(node).dependencies) own.push_back(places[each]);
  }
  return topology;
}

bool is_live(const GraphAllocation& allocation) {
  return books().blocks.contains(allocation.parameters.dptr);
}

void retire_address(GraphAllocation* allocation) {
  books().graph_allocations.erase(allocation->parameters.dptr);
  books().addresses.give_back(allocation->parameters.dptr, allocation->parameters.bytesize);
  delete allocation;
}

// Plays a launch through on paper, for the most that it uses of each device's graph pool.
std::map<Pool*, size_t> peaks_of_launch(const GraphExec& instance) {
  std::map<Pool*, size_t> used, peaks;
  std::set<const GraphAllocation*> made;
  const auto use_of = [&](Pool* pool) -> size_t& {
    return used.try_emplace(pool, pool->used).first->second;
  };
  for (const Step& step : *instance.steps) {
    if (step.type != CU_GRAPH_NODE_TYPE_MEM_ALLOC || !is_live(*step.allocation)) continue;
    require(instance.flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    use_of(step.allocation->device->graph_pool) -= step.allocation->parameters.bytesize;
  }
  for (const Step& step : *instance.steps) {
    const GraphAllocation* allocation = step.allocation.get();
    if (!allocation) continue;
    Pool* pool = allocation->device->graph_pool;
    if (step.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      made.insert(allocation);
      use_of(pool) += allocation->parameters.bytesize;
      peaks[pool] = std::max(peaks[pool], use_of(pool));
    } else {
      require(made.contains(allocation) || is_live(*allocation));
      use_of(pool) -= allocation->parameters.bytesize;
    }
  }
  return peaks;
}

}  // namespace

CUgraph create_graph() { return books().graphs.add({next_id()}); }

CUgraph clone_graph(const Graph& original) {
  require(!has_memory_nodes(original), CUDA_ERROR_NOT_SUPPORTED);
  CUgraph clone = create_graph();
  std::map<CUgraphNode, CUgraphNode> copies;
  for (CUgraphNode handle : original.nodes) {
    Node node = books().nodes.at(handle);
    for (CUgraphNode& dependency : node.dependencies) dependency = copies[dependency];
    copies[handle] = add_node(books().graphs.at(clone), node.dependencies, node.step);
  }
  return clone;
}

void destroy_graph(CUgraph handle) {
  for (CUgraphNode node : books().graphs.at(handle).nodes) books().nodes.remove(node);
  books().graphs.remove(handle);
}

CUgraphNode add_node(Graph& graph, const Nodes& dependencies, Step step) {
  require(std::set(dependencies.begin(), dependencies.end()).size() == dependencies.size());
  for (CUgraphNode node : dependencies) require(books().nodes.at(node).graph_id == graph.id);
  return graph.nodes.emplace_back(books().nodes.add({graph.id, dependencies, std::move(step)}));
}

void add_dependency(Graph& graph, CUgraphNode from, CUgraphNode to) {
  Node& head = books().nodes.at(to);
  require(head.graph_id == graph.id && books().nodes.at(from).graph_id == graph.id);
  require(std::ranges::count(head.dependencies, from) == 0);
  std::set<CUgraphNode> followers{to};
  for (CUgraphNode node : graph.nodes) {
    for (CUgraphNode each : books().nodes.at(node).dependencies) {
      if (followers.contains(each)) followers.insert(node);
    }
  }
  require(!followers.contains(from));
  head.dependencies.push_back(from);
  std::stable_partition(graph.nodes.begin(), std::ranges::find(graph.nodes, from) + 1,
                        [&](CUgraphNode node) { return !followers.contains(node); });
}

CUgraphNode add_allocation_node(Graph& graph, const Nodes& dependencies,
                                CUDA_MEM_ALLOC_NODE_PARAMS& parameters) {
  const CUmemPoolProps& properties = parameters.poolProps;
  require(parameters.bytesize > 0 && (parameters.accessDescs || parameters.accessDescCount == 0));
  require(properties.allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
          properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
          properties.handleTypes == CU_MEM_HANDLE_TYPE_NONE);
  GraphAllocation made{
      parameters,
      {parameters.accessDescs, parameters.accessDescs + parameters.accessDescCount},
      &device_at(properties.location.id),
      graph.id};
  const CUdeviceptr address = made.parameters.dptr = books().addresses.take(parameters.bytesize);
  const std::shared_ptr<GraphAllocation> allocation(new GraphAllocation(std::move(made)),
                                                    retire_address);
  allocation->parameters.accessDescs = allocation->access.data();
  books().graph_allocations[address] = allocation;
  CUgraphNode node = add_node(graph, dependencies, {CU_GRAPH_NODE_TYPE_MEM_ALLOC, {}, allocation});
  parameters.dptr = address;
  return node;
}

CUgraphNode add_free_node(Graph& graph, const Nodes& dependencies, CUdeviceptr address) {
  const auto found = books().graph_allocations.find(address);
  require(found != books().graph_allocations.end());
  const std::shared_ptr allocation = found->second.lock();
  // Either its own graph frees it or others do, and none of them twice.
  std::set<uint64_t>& freed_by = allocation->freed_by;
  require(graph.id == allocation->owner
              ? freed_by.empty()
              : !freed_by.contains(allocation->owner) && !freed_by.contains(graph.id));
  CUgraphNode node = add_node(graph, dependencies, {CU_GRAPH_NODE_TYPE_MEM_FREE, {}, allocation});
  freed_by.insert(graph.id);
  return node;
}

CUgraphExec instantiate(const Graph& graph, Context& context, cuuint64_t flags) {
  if (has_memory_nodes(graph)) {
    require(!(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH));
    books().graph_execs.for_each([&](GraphExec& other) { require(other.graph_id != graph.id); });
  }
  return books().graph_execs.add(
      {&context, graph.id, flags, steps_of(graph),
       Footprint(*context.device, kGraphExecFootprint, &vramtrace_sim_books::graph_execs),
       graph.nodes, topology_of(graph)});
}

CUgraphExecUpdateResultInfo update(GraphExec& instance, const Graph& graph) {
  const Topology topology = topology_of(graph);
  if (topology.size() != instance.topology.size())
    return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
  const auto steps = steps_of(graph);
  for (size_t place = 0; place < topology.size(); ++place) {
    if (topology[place] != instance.topology[place])
      return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, graph.nodes[place]};
    if ((*steps)[place].type != (*instance.steps)[place].type)
      return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, graph.nodes[place]};
  }
  instance.steps = steps;
  instance.graph_id = graph.id;
  return {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

// A launch may be running the old steps.
void replace_step(GraphExec& instance, CUgraphNode node, Step step) {
  const size_t place = std::ranges::find(instance.nodes, node) - instance.nodes.begin();
  require(place < instance.nodes.size() && (*instance.steps)[place].type == step.type);
  auto steps = std::make_shared<std::vector<Step>>(*instance.steps);
  (*steps)[place] = std::move(step);
  instance.steps = steps;
}

void prepare_launch(const GraphExec& instance) {
  for (const auto& [pool, peak] : peaks_of_launch(instance)) reserve_in_pool(*pool, peak);
  for (const Step& step : *instance.steps) {
    if (step.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && is_live(*step.allocation)) {
      free_block(step.allocation->parameters.dptr, {Kind::kGraph});
    }
  }
}

void run_memory_step(const Step& step) {
  const GraphAllocation& allocation = *step.allocation;
  if (step.type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    return free_block(allocation.parameters.dptr, {Kind::kGraph});
  }
  require(!is_live(allocation));
  allocate({.kind = Kind::kGraph,
            .bytes = allocation.parameters.bytesize,
            .device = allocation.device,
            .pool = allocation.device->graph_pool,
            .node = step.allocation});
}

}  // namespace sim
