sources = files(
  'agent.cc',
  'annotator.cc',
  'pod_end_recorder.cc',
  'events.cc',
  'holder.cc',
  'metrics.cc',
  'node_readings.cc',
  'orders.cc',
  'prober.cc',
  'reporter.cc',
  'resizer.cc',
  'local_pods.cc',
  'run.cc',
  'sampler.cc',
  'snapshot.cc',
  'socket_counter.cc',
  'zone.cc',
)
uses = ['protocol', 'resize']
needs = [cgroups]
