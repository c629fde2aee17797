// The simulated CUDA driver: streams, events and graphs.
#include <utility>

#include "simulator/nvidia/context.hpp"

using namespace gemmjit::simulator;

namespace {

// The references that the program itself holds.
Handles<void>& user_objects() {
  static auto* const instance = new Handles<void>;
  return *instance;
}

const Node& node_of(CUgraphNode handle) { return *reinterpret_cast<const Node*>(handle); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

CUresult cuStreamCreate(CUstream* phStream, unsigned Flags) {
  return in_context([&](Machine& m) { m.streams.add(phStream, m.make_stream((Flags & CU_STREAM_NON_BLOCKING) == 0)); });
}

CUresult cuStreamDestroy(CUstream hStream) {
  return cuda_call([&](Machine& m) {
    m.drain();
    m.streams.remove(hStream);
  });
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long* streamId) {
  return in_context([&](Machine& m) { *streamId = m.stream(handle_of(hStream)).id; });
}

CUresult cuStreamSynchronize(CUstream hStream) {
  return in_context([&](Machine& m) { m.synchronize(handle_of(hStream)); });
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned /*Flags*/) {
  return in_context([&](Machine& m) { m.wait_for_event(handle_of(hStream), hEvent); });
}

CUresult cuEventCreate(CUevent* phEvent, unsigned /*Flags*/) {
  return in_context([&](Machine& m) { m.events.add(phEvent, std::make_shared<Event>()); });
}

CUresult cuEventDestroy(CUevent hEvent) {
  return cuda_call([&](Machine& m) { m.events.remove(hEvent); });
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return in_context([&](Machine& m) { m.record(hEvent, handle_of(hStream)); });
}

CUresult cuEventQuery(CUevent hEvent) {
  return cuda_call([&](Machine& m) { require(m.has_reached(hEvent), not_ready, "the event has not been reached"); });
}

CUresult cuEventSynchronize(CUevent hEvent) {
  return cuda_call([&](Machine& m) {
    m.events.at(hEvent);
    m.drain();
  });
}

CUresult elapsed_time(float* ms, CUevent start, CUevent stop) GEMMJIT_NAMED(cuEventElapsedTime);
CUresult elapsed_time(float* ms, CUevent start, CUevent stop) {
  return cuda_call([&](Machine& m) { *ms = m.elapsed_ms(start, stop); });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  *mode = static_cast<CUstreamCaptureMode>(std::exchange(caller().capture_mode, *mode));
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
  return in_context([&](Machine& m) { m.begin_capture(handle_of(hStream), mode); });
}

CUresult capture_info(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                      const CUgraphNode** tails, size_t* count) GEMMJIT_NAMED(cuStreamGetCaptureInfo_v2);
CUresult capture_info(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                      const CUgraphNode** tails, size_t* count) {
  return in_context([&](Machine& m) {
    for (const auto& [handle, other] : m.streams) {
      require(handle_of(stream) != nullptr || !other->capture || !other->blocking || other->device != caller().device,
              capture_implicit, "the default stream is asked after while a stream that waits for it is capturing");
    }
    describe_capture(m.stream(handle_of(stream)), status, id, graph, tails, count);
  });
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus* captureStatus) {
  return capture_info(hStream, captureStatus, nullptr, nullptr, nullptr, nullptr);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph* phGraph) {
  *phGraph = nullptr;
  return in_context([&](Machine& m) { m.graphs.add(phGraph, m.end_capture(handle_of(hStream))); });
}

CUresult dependencies_of(CUgraphNode node, CUgraphNode* nodes, size_t* count) GEMMJIT_NAMED(cuGraphNodeGetDependencies);
CUresult dependencies_of(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  return cuda_call([&](Machine& /*m*/) { list_dependencies(node, nodes, count); });
}

CUresult edges_to(CUgraphNode node, CUgraphNode* nodes, uint64_t* edges, size_t* count)
    GEMMJIT_NAMED(cuGraphNodeGetDependencies_v2);
CUresult edges_to(CUgraphNode node, CUgraphNode* nodes, uint64_t* edges, size_t* count) {
  return cuda_call([&](Machine& /*m*/) {
    constexpr uint64_t programmatic = 0x10001;  // its first byte is the port that it leaves, and its third its type
    list_dependencies(node, nodes, count);
    for (size_t i = 0; edges != nullptr && i < *count; ++i)
      edges[i] = node_of(node).starts_early && node_of(nodes[i]).kernel != nullptr ? programmatic : 0;
  });
}

// All that is no kernel passes for a copy.
CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType* type) {
  *type = node_of(hNode).kernel != nullptr ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_MEMCPY;
  return CUDA_SUCCESS;
}

// Only the function is filled in.
CUresult cuGraphKernelNodeGetParams(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS* nodeParams) {
  *nodeParams = {.func = reinterpret_cast<CUfunction>(node_of(hNode).kernel)};
  return nodeParams->func != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphCreate(CUgraph* phGraph, unsigned /*flags*/) {
  return in_context([&](Machine& m) { m.graphs.add(phGraph, std::make_shared<Graph>(Graph{caller().device})); });
}

CUresult cuGraphClone(CUgraph* phGraphClone, CUgraph originalGraph) {
  return cuda_call(
      [&](Machine& m) { m.graphs.add(phGraphClone, std::make_shared<Graph>(*m.graphs.at(originalGraph))); });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies,
                                  size_t numDependencies, CUgraph childGraph) {
  return cuda_call([&](Machine& m) {
    *phGraphNode = reinterpret_cast<CUgraphNode>(m.add_child(hGraph, childGraph, dependencies, numDependencies));
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* phGraphExec, CUgraph hGraph, unsigned long long /*flags*/) {
  return in_context([&](Machine& m) { m.graphs.add(phGraphExec, std::make_shared<Graph>(*m.graphs.at(hGraph))); });
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  return in_context([&](Machine& m) { m.replay(hGraphExec, handle_of(hStream)); });
}

CUresult cuGraphDestroy(CUgraph hGraph) {
  return cuda_call([&](Machine& m) { m.graphs.remove(hGraph); });
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
  return cuda_call([&](Machine& m) { m.graphs.remove(hGraphExec); });
}

CUresult cuUserObjectCreate(CUuserObject* object_out, void* ptr, CUhostFn destroy, unsigned initialRefcount,
                            unsigned flags) {
  return cuda_call([&](Machine& /*m*/) {
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, invalid_value,
            "a user object needs CU_USER_OBJECT_NO_DESTRUCTOR_SYNC");
    require(initialRefcount == 1 && ptr != nullptr, CUDA_ERROR_NOT_SUPPORTED,
            "only one reference to a pointer is simulated");
    user_objects().add(object_out, std::shared_ptr<void>(ptr, destroy));
  });
}

// The graph may be one that is still being captured, and so has no handle of the machine's yet.
CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned /*count*/, unsigned flags) {
  return cuda_call([&](Machine& /*m*/) {
    reinterpret_cast<Graph*>(graph)->kept.push_back(user_objects().at(object));
    if ((flags & CU_GRAPH_USER_OBJECT_MOVE) != 0) user_objects().remove(object);
  });
}
}
#pragma GCC visibility pop
