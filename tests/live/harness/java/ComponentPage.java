package harness;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.storm.generated.BoltAggregateStats;
import org.apache.storm.generated.ComponentPageInfo;
import org.apache.storm.generated.ComponentType;
import org.apache.storm.generated.ExecutorAggregateStats;
import org.apache.storm.generated.ExecutorInfo;
import org.apache.storm.generated.ExecutorSummary;
import org.apache.storm.stats.StatsUtil;

/** StandInUi's {@code topology/ID/component/NAME}. */
final class ComponentPage {
    private ComponentPage() {}

    static ObjectNode of(ComponentPageInfo component) {
        boolean bolt = component.get_component_type() == ComponentType.BOLT;
        ObjectNode page = JsonNodeFactory.instance.objectNode()
                .put("componentType", bolt ? "bolt" : "spout")
                .put("executors", component.get_num_executors())
                .put("tasks", component.get_num_tasks());
        ArrayNode executors = page.putArray("executorStats");
        component.get_exec_stats().forEach(executor -> describe(executors.addObject(), executor, bolt));
        if (bolt) {
            ArrayNode inputs = page.putArray("inputStats");
            component.get_gsid_to_input_stats().forEach((stream, stats) -> inputs.addObject()
                    .put("component", stream.get_componentId())
                    .put("stream", stream.get_streamId())
                    .put("executed", stats.get_specific_stats().get_bolt().get_executed()));
        }
        return page;
    }

    private static void describe(ObjectNode row, ExecutorAggregateStats executor, boolean bolt) {
        ExecutorSummary summary = executor.get_exec_summary();
        ExecutorInfo tasks = summary.get_executor_info();
        row.put("id", "[" + tasks.get_task_start() + "-" + tasks.get_task_end() + "]")
                .put("host", summary.get_host())
                .put("port", summary.get_port())
                .put("uptimeSeconds", summary.get_uptime_secs())
                .put("emitted", executor.get_stats().get_common_stats().get_emitted())
                .put("acked", executor.get_stats().get_common_stats().get_acked());
        if (bolt) {
            BoltAggregateStats stats = executor.get_stats().get_specific_stats().get_bolt();
            row.put("capacity", StatsUtil.floatStr(stats.get_capacity())).put("executed", stats.get_executed());
        }
    }
}
