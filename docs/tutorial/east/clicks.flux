# ads's topology clicks: 4 executors, each of one core and 1 GiB.
name: clicks
config:
  topology.submitter.user: ads
  topology.priority: 20
  topology.component.cpu.pcore.percent: 100
  topology.component.resources.onheap.memory.mb: 1024
  topology.worker.max.heap.size.mb: 2048
  topology.acker.executors: 0
spouts:
  - {id: read, className: example.Read, parallelism: 1}
bolts:
  - {id: count, className: example.Count, parallelism: 3}
streams:
  - {from: read, to: count, grouping: {type: SHUFFLE}}
