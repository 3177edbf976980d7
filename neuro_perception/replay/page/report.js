"use strict";
// Text only ever goes in as text nodes, so nothing in a recording or a label can become markup.
const blocks = (kind) =>
  [...document.querySelectorAll(`script.${kind}`)].map((each) => JSON.parse(each.textContent));
const [{ metrics, keys, starts, overlay }] = blocks("facts");
const main = document.querySelector("main");
const PLAY_PERIOD_MS = 100;
const GESTURE_SHOWN_S = 1.5;
const ERRORS = {
  rmse_mm: "RMSE, mm", mae_mm: "MAE, mm", irmse_per_km: "iRMSE, 1/km", imae_per_km: "iMAE, 1/km",
  off_percent: "Off by over 10%, %", rmse_ratio: "RMSE / baseline", mae_ratio: "MAE / baseline",
  holes_percent: "Holes, %", covered_percent: "Image with depth, %",
};
const GESTURE_SCORES = {
  found: "Found", labelled: "Labelled", right: "Right", wrong: "Wrong", missed: "Missed",
  false_alarms: "False alarms", false_alarms_per_hour: "An hour",
};
const OBJECT_SCORES = {
  times: "Labelled times", labelled: "Boxes", right: "Found", missed: "Missed", false: "False",
  precision: "Precision", recall: "Recall", id_changes: "Changes of id",
};

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null && child !== undefined));
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function figure(value) {
  if (typeof value !== "number") return value ?? "";
  const digits = Number.isInteger(value) || Math.abs(value) >= 100 ? 0 : Math.abs(value) >= 10 ? 1 : 2;
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

function table(id, titles, rows) {
  const isNumber = titles.map((_, column) => rows.some((row) => typeof row[column] === "number"));
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell, column) =>
    element(tag, { className: isNumber[column] ? "number" : "" }, figure(cell))));
  return element("div", { className: "scroll" },
    element("table", { id }, line("th", titles), ...rows.map((row) => line("td", row))));
}

const heading = (text) => element("h2", {}, text);
const remark = (text) => element("p", { className: "faint" }, text);
const state = (text) => element("span", { className: text }, text);
const baseName = (path) => path.split("/").filter(Boolean).pop();

function panel(caption, source, key, className = "") {
  const frame = element("div", { className: "frame" }, element("img", { src: source, alt: caption, className }));
  const words = element("figcaption", {}, element("span", {}, caption));
  if (key) {
    const [colours, low, high] = keys[key], bar = element("i");
    bar.style.background = `linear-gradient(to right, ${colours.map((each) => `rgb(${each})`)})`;
    words.append(element("span", { className: "key" }, low, bar, high));
  }
  return element("figure", {}, frame, words);
}

function depthPanels(moment, result) {
  const variants = Object.entries(moment.variants);
  const named = (title, name) => (variants.length > 1 ? `${title}: ${name}` : title);
  const each = (make) => variants.map(([name, shown]) => make(name, shown)).filter(Boolean);
  const input = panel(`Input, frame ${moment.name}`, moment.input, "depth");
  const panels = [
    ...each((name, shown) => panel(named("Depth", name), shown.depth, "depth")),
    ...each((name, shown) => panel(named("Confidence", name), shown.confidence, "confidence")),
    ...each((name, shown) => shown.error && panel(
      `${named("Error", name)}, on ${baseName(result.depth.scored_against)}; MAE ${figure(shown.mae_mm)} mm`,
      shown.error, "error")),
    ...(moment.obstacles ? [panel("Obstacles from above, forward is up; rings are 10 m apart", moment.obstacles, null, "cells")] : []),
  ];
  return variants.length > 1 ? [...panels, input] : [input, ...panels];
}

function eventPanels(moment, result) {
  const [{ gestures }] = Object.values(result.events.variants);
  const recent = gestures.findLast((each) =>
    each.time_s <= moment.time_s + 0.06 && moment.time_s - each.time_s < GESTURE_SHOWN_S);
  const describe = (thing) => `#${thing.id}` + (thing.distance ? ` at ${figure(thing.distance)} m` : "") +
    (thing.time_to_contact ? `, contact in ${figure(thing.time_to_contact)} s` : "");
  const objects = moment.objects.map(describe).join("; ");
  const events = panel(`Events${objects ? ` and moving objects: ${objects}` : ""}`, moment.events, null, "cells");
  const boxes = shape("svg", { viewBox: `0 0 ${moment.size.join(" ")}` });
  for (const { x, y, width, height, time_to_contact } of moment.objects) {
    const corner = { x: x - width / 2, y: y - height / 2 };
    boxes.append(shape("rect", { ...corner, width, height, class: time_to_contact ? "looms" : "" }));
  }
  events.firstChild.append(boxes);
  const caption = `Saliency${recent ? `, and the gesture ${recent.label}` : ""}`;
  return moment.saliency ? [events, panel(caption, moment.saliency, null, "cells")] : [events];
}

// Returns the function that goes to a time.
function player(result) {
  const senses = [["depth", depthPanels], ["events", eventPanels]]
    .map(([name, draw]) => ({ name, draw, moments: blocks(name), view: element("div", { className: "panels", id: name }) }))
    .filter((sense) => sense.moments.length);
  const timesOf = (sense) => sense.moments.map((moment) => moment.time_s + starts[sense.name]);
  const times = [...new Set(senses.flatMap(timesOf))].sort((a, b) => a - b);
  if (!times.length) return () => {};
  const nearest = (list, time) =>
    list.reduce((best, each, index) => (Math.abs(each - time) < Math.abs(list[best] - time) ? index : best), 0);
  const slider = element("input", { type: "range", max: times.length - 1, value: 0, id: "time", ariaLabel: "Time" });
  const [clock, button] = [element("output"), element("button", { id: "play" }, "Play")];
  const show = () => {
    const time = times[slider.value];
    clock.value = `${time.toFixed(2)} s`;
    for (const sense of senses) {
      const moment = sense.moments[nearest(timesOf(sense), time)];
      if (moment !== sense.shown) sense.view.replaceChildren(...sense.draw(moment, result));
      sense.shown = moment;
    }
  };
  let timer = null;
  button.onclick = () => {
    const step = () => { slider.value = (Number(slider.value) + 1) % times.length; show(); };
    timer = timer ? clearInterval(timer) : setInterval(step, PLAY_PERIOD_MS);
    button.textContent = timer ? "Pause" : "Play";
  };
  slider.oninput = show;
  main.append(element("section", {}, element("div", { className: "slider" }, button, slider, clock),
    ...senses.map((sense) => sense.view)));
  show();
  return (time) => { slider.value = nearest(times, time); show(); slider.scrollIntoView(); };
}

function tiles(result) {
  const { depth, events, timing } = result, shown = [];
  if (depth) {
    const [first] = Object.values(depth.variants);
    shown.push([`${figure(depth.completed)} of ${figure(depth.sweeps)}`, "sweeps completed"]);
    if (depth.scored) shown.push([`${figure(first.mae_mm)} mm`, `MAE; the baseline has ${figure(depth.baseline.mae_mm)}`]);
    if (first.latency_ms.total) shown.push([`${figure(first.latency_ms.total.p50)} ms`, `a sweep, on ${first.backend}`]);
    shown.push([state(depth.calibration.status), "calibration"]);
  }
  if (events) {
    shown.push([figure(Object.values(events.variants)[0].found), "gestures"]);
    shown.push([figure(events.moving_objects), `moving objects, ${figure(events.looming_objects)} looming`]);
  }
  shown.push([`${figure(timing.times_real_time)}x`, "real time"]);
  main.append(element("div", { className: "tiles" },
    ...shown.map(([value, title]) => element("div", {}, element("b", {}, value), title))));
}

function depthScores(depth) {
  main.append(heading("Depth accuracy"));
  if (!depth.scored) return main.append(remark("No sweep could be scored. The reason is below."));
  const rows = [...Object.entries(depth.variants), ["Baseline: triangulation", depth.baseline]];
  const held = depth.scored_against === "held-out rings"
    ? " The input then has only every second ring, so errors with all rings are smaller."
      + " Held-out rings do not test the calibration: a wrong one moves them with the input." : "";
  main.append(remark(`The mean of ${figure(depth.scored)} sweeps, against ${depth.scored_against}.${held}`),
    table("errors", ["", ...Object.values(ERRORS)],
      rows.map(([name, scores]) => [name, ...Object.keys(ERRORS).map((key) => scores[key])])));
  const listed = (id, titles, cells) => table(id, ["", ...titles], Object.entries(depth.variants).flatMap(
    ([name, scores]) => scores[id].map((each, index) => [index ? "" : name, ...cells(each)])));
  main.append(heading("Error by range"), remark("Over the pixels that have both a depth and a truth."),
    listed("by_range", ["True depth, m", "Pixels", ERRORS.mae_mm, ERRORS.off_percent], (each) =>
      [each.to_m ? `${each.from_m} to ${each.to_m}` : `over ${each.from_m}`, each.pixels, each.mae_mm, each.off_percent]),
    heading("Confidence"), remark("A pixel's confidence claims its chance of being within 10% of the truth."),
    listed("by_confidence", ["Claimed, %", "Actual, %", "Pixels"], (each) =>
      [each.claimed_percent, each.right_percent, each.pixels]));
}

function gestureScores(events, goTo) {
  const variants = Object.entries(events.variants);
  const columns = Object.keys(GESTURE_SCORES).filter((key) => key in variants[0][1]);
  const isScored = "confusion" in variants[0][1];
  main.append(heading("Gestures"),
    remark(`${figure(events.kept)} of ${figure(events.events)} events passed the noise filter.` +
      (isScored ? "" : " Give --labels to score the gestures.")));
  if (isScored) {
    main.append(table("gestures", ["", ...columns.map((key) => GESTURE_SCORES[key]), "From its start, ms: median", "Longest"],
      variants.map(([name, each]) => [name, ...columns.map((key) => each[key]), each.delay_ms?.p50, each.delay_ms?.max])));
  }
  variants.forEach(([name, { gestures, confusion }], index) => {
    if (variants.length > 1) main.append(element("h3", {}, name));
    main.append(element("p", { className: "chips" }, ...gestures.map((each) => element("button",
      { onclick: () => goTo(each.time_s + starts.events) }, `${each.label}, ${(each.time_s + starts.events).toFixed(2)} s`))));
    if (!confusion) return;
    const rows = Object.entries(confusion).map(([made, row]) => [made, new Map(Object.entries(row))]);
    const found = [...new Set(rows.flatMap(([, row]) => [...row.keys()]))].sort();
    main.append(table(`confusion${index}`, ["Made \\ found", ...found],
      rows.map(([made, row]) => [made, ...found.map((label) => row.get(label) ?? 0)])));
  });
}

function objectScores(scores) {
  const columns = Object.keys(OBJECT_SCORES).filter((key) => key in scores);
  main.append(heading("Moving objects"), remark("A box is found when an object overlaps it by 0.3 of their union or more."),
    table("objects", columns.map((key) => OBJECT_SCORES[key]), [columns.map((key) => scores[key])]));
}

function latencies(result) {
  const rows = ["depth", "events"].flatMap((sense) =>
    Object.entries(result[sense]?.variants ?? {}).flatMap(([name, { backend, latency_ms }]) =>
      Object.entries(latency_ms).map(([stage, ms], index) =>
        [index ? "" : `${sense}: ${name} (${backend})`, stage, ms.p50, ms.p99, ms.max])));
  const { recorded_s, replay_s, scoring_and_pictures_s } = result.timing;
  main.append(heading("Latency by stage"),
    remark("On the machine that ran the replay, for one sweep or 10 ms of events. A total leaves out reading. " +
      `${figure(recorded_s)} s took ${figure(replay_s)} s, and scores and pictures ${figure(scoring_and_pictures_s)} s more.`),
    table("latency", ["", "Stage", "Median, ms", "p99", "Longest"], rows));
}

function calibration({ status, reason, remedy }) {
  main.append(heading("Calibration"), element("p", { id: "calibration" }, state(status), ` (${reason})`));
  if (remedy) main.append(remark(`What to do: ${remedy}.`));
  if (overlay) {
    main.append(element("div", { className: "panels" }, panel("Depth edges should lie on the image's edges", overlay)));
  }
}

function omissions({ skipped, warnings }) {
  const rows = skipped.map((each) => [each.what, each.count, each.reason, each.first]);
  main.append(heading("Skipped"),
    rows.length ? table("skipped", ["What", "Count", "Why", "First frame"], rows) : remark("Nothing."));
  if (warnings.length) {
    main.append(heading("Warnings"), element("ul", {}, ...warnings.map((each) => element("li", {}, each))));
  }
}

function oneInput(result) {
  document.title = `Replay of ${baseName(result.input)}`;
  main.append(element("h1", {}, baseName(result.input)),
    element("p", { className: "faint" }, state(result.status), `, ${result.input}`));
  tiles(result);
  const goTo = player(result);
  if (result.depth) depthScores(result.depth);
  if (result.events) gestureScores(result.events, goTo);
  if (result.events?.objects) objectScores(result.events.objects);
  latencies(result);
  if (result.depth) calibration(result.depth.calibration);
  omissions(result);
}

function index(results) {
  const names = Object.keys(metrics.config.variants);
  const rows = results.flatMap((result) => {
    if (result.status === "failed") return [[baseName(result.input), state("failed"), result.error]];
    const link = element("a", { href: `./${encodeURIComponent(result.folder)}/report.html` }, result.folder);
    return names.map((name, row) => {
      const [depth, events] = [result.depth?.variants[name], result.events?.variants[name]];
      return [row ? "" : link, row ? "" : state(result.status), name, depth?.mae_mm, depth?.mae_ratio,
        depth?.latency_ms.total?.p50, events?.found, events?.accuracy, events?.false_alarms];
    });
  });
  main.append(element("h1", {}, `Replay of ${results.length} inputs`),
    table("inputs", ["Input", "Status", "", "MAE, mm", "MAE / baseline", "A sweep, ms", "Gestures", "Accuracy", "False alarms"], rows));
}

if (Object.keys(starts).length) oneInput(metrics.inputs[0]);
else index(metrics.inputs);
main.append(heading("Settings"), element("details", {},
  element("summary", {}, `neuro_perception ${metrics.neuro_perception}`),
  element("pre", {}, JSON.stringify(metrics.config, null, 1))));
