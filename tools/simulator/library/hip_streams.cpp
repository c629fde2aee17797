// The stand-in HIP runtime: streams, events and graphs.
#include <utility>

#include "simulator/library/machine.hpp"

using namespace gemmjit::simulator;

#pragma GCC visibility push(default)
extern "C" {

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned int flags) {
  return hip_call([&](Machine& m) {
    const bool blocking = (flags & hipStreamNonBlocking) == 0;
    m.streams.add(stream, std::make_shared<Stream>(Stream{.device = caller().device, .blocking = blocking}));
  });
}

hipError_t hipStreamCreate(hipStream_t* stream) { return hipStreamCreateWithFlags(stream, hipStreamDefault); }

hipError_t hipStreamDestroy(hipStream_t stream) {
  return hip_call([&](Machine& m) {
    m.drain();
    m.streams.remove(stream);
  });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return hip_call([&](Machine& m) {
    if (std::optional<Capture>& capture = m.stream(stream).capture) {
      capture->invalidated = true;
      throw Failure{hipErrorStreamCaptureUnsupported, "a stream that is capturing cannot be waited for"};
    }
    m.drain();
  });
}

hipError_t hipDeviceSynchronize() {
  return hip_call([&](Machine& m) {
    m.refuse_during_capture("hipDeviceSynchronize is not allowed during capture");
    m.drain();
  });
}

hipError_t hipEventCreate(hipEvent_t* event) {
  return hip_call([&](Machine& m) { m.events.add(event, std::make_shared<Event>()); });
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return hip_call([&](Machine& m) { m.events.remove(event); });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return hip_call(
      [&](Machine& m) { m.submit(stream, [time = m.events.at(event)] { *time = std::chrono::steady_clock::now(); }); });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return hip_call([&](Machine& m) {
    m.events.at(event);
    m.drain();
  });
}

// This is how long the simulation took, which says nothing of a GPU.
hipError_t hipEventElapsedTime(float* ms, hipEvent_t start, hipEvent_t stop) {
  return hip_call([&](Machine& m) {
    const Event& first = *m.events.at(start);
    const Event& last = *m.events.at(stop);
    if (!first || !last) throw Failure{hipErrorNotReady, "an event has not been reached"};
    *ms = std::chrono::duration<float, std::milli>(*last - *first).count();
  });
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  std::swap(*mode, caller().capture_mode);
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  return hip_call([&](Machine& m) {
    require(stream != nullptr, hipErrorStreamCaptureUnsupported, "the default stream cannot be captured");
    Stream& captured = m.stream(stream);
    require(!captured.capture, hipErrorIllegalState, "the stream is capturing already");
    captured.capture = {.mode = mode, .thread = std::this_thread::get_id(), .graph = {.device = captured.device}};
  });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* pCaptureStatus) {
  return hip_call([&](Machine& m) {
    const std::optional<Capture>& capture = m.stream(stream).capture;
    *pCaptureStatus = hipStreamCaptureStatusNone;
    if (capture)
      *pCaptureStatus = capture->invalidated ? hipStreamCaptureStatusInvalidated : hipStreamCaptureStatusActive;
  });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* pGraph) {
  return hip_call([&](Machine& m) {
    *pGraph = nullptr;
    std::optional<Capture> capture = std::exchange(m.stream(stream).capture, std::nullopt);
    if (!capture) throw Failure{hipErrorIllegalState, "the stream is not capturing"};
    require(!capture->invalidated, hipErrorStreamCaptureInvalidated, "a call spoilt the capture");
    m.graphs.add(pGraph, std::make_shared<Graph>(std::move(capture->graph)));
  });
}

hipError_t hipGraphInstantiate(hipGraphExec_t* pGraphExec, hipGraph_t graph, hipGraphNode_t* /*pErrorNode*/,
                               char* /*pLogBuffer*/, size_t /*bufferSize*/) {
  return hip_call([&](Machine& m) { m.graphs.add(pGraphExec, std::make_shared<Graph>(*m.graphs.at(graph))); });
}

hipError_t hipGraphLaunch(hipGraphExec_t graphExec, hipStream_t stream) {
  return hip_call([&](Machine& m) {
    const Graph& graph = *m.graphs.at(graphExec);
    require(graph.device == m.stream(stream).device, hipErrorInvalidValue, "the graph belongs to another device");
    for (const Work& node : graph.nodes) m.submit(stream, node);
  });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return hip_call([&](Machine& m) { m.graphs.remove(graph); });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t graphExec) {
  return hip_call([&](Machine& m) { m.graphs.remove(graphExec); });
}
}
#pragma GCC visibility pop
