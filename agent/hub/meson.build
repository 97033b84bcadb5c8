sources = files(
  'agents.cc',
  'gate/gate.cc',
  'gate/miss_reporter.cc',
  'hold/facts_reader.cc',
  'hold/hold_webhook.cc',
  'hub.cc',
  'metrics/front_proxy.cc',
  'metrics/last_values.cc',
  'metrics/metrics_api.cc',
  'metrics/readings.cc',
  'metrics/replies.cc',
  'pod_cache.cc',
  'recommender/history_store.cc',
  'recommender/leader.cc',
  'recommender/recommender.cc',
  'savings.cc',
  'sizes/lesson_store.cc',
  'sizes/sizes.cc',
  'targets.cc',
)
uses = ['protocol', 'resize']
needs = []
