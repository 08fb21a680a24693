// Runs before MLflow's dashboard. What a user has not chosen there falls back to keysieve's choice:
// runs rather than traces, and for each experiment the view that was saved with it.
(() => {
  const stored = Storage.prototype.getItem;
  const views = new Map();

  function savedView(id) {
    const request = new XMLHttpRequest(); // The dashboard reads its settings without waiting.
    request.open("GET", `ajax-api/2.0/mlflow/experiments/get?experiment_id=${id}`, false);
    request.send();
    const tags = request.status === 200 ? JSON.parse(request.responseText).experiment.tags : [];
    const tag = tags?.find(({ key }) => key === "mlflow.sharedViewState.leaderboard");
    return tag ? JSON.parse(tag.value).state : null;
  }

  Storage.prototype.getItem = function (key) {
    const value = stored.call(this, key);
    if (value !== null || this !== localStorage) return value;
    if (key === "mlflow.workflowType_v1") return JSON.stringify("machine_learning");
    if (key === "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1") return "true"; // It hides the table.
    const id = /-ExperimentPage-\["(\d+)"\]-ReactComponentState$/.exec(key)?.[1];
    if (id && !views.has(id)) views.set(id, savedView(id));
    return id ? views.get(id) : null;
  };
})();
