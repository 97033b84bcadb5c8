sources = files(
  'agent.cc',
  'annotator.cc',
  'departures.cc',
  'events.cc',
  'holder.cc',
  'metrics.cc',
  'node_readings.cc',
  'orders.cc',
  'prober.cc',
  'reporter.cc',
  'resizer.cc',
  'roster.cc',
  'run.cc',
  'sampler.cc',
  'snapshot.cc',
  'socket_counter.cc',
  'zone.cc',
)
uses = ['protocol', 'resize']
needs = [cgroups]
