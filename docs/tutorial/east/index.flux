# search's topology index: 10 executors, each of one core and 1 GiB.
name: index
config:
  topology.submitter.user: search
  topology.priority: 10
  topology.component.cpu.pcore.percent: 100
  topology.component.resources.onheap.memory.mb: 1024
  topology.worker.max.heap.size.mb: 2048
  topology.acker.executors: 0
spouts:
  - {id: read, className: example.Read, parallelism: 2}
bolts:
  - {id: store, className: example.Store, parallelism: 8}
streams:
  - {from: read, to: store, grouping: {type: SHUFFLE}}
