# The storm.yaml of the host node1: 8 cores, 16 GiB and 8 slots.
storm.scheduler: org.apache.storm.scheduler.resource.ResourceAwareScheduler
supervisor.cpu.capacity: 800
supervisor.memory.capacity.mb: 16384
supervisor.slots.ports: [6700, 6701, 6702, 6703, 6704, 6705, 6706, 6707]
