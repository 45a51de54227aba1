"use strict";
// The counts at every threshold were worked out beforehand, a row for each step of the slider.
(function () {
  const panel = document.getElementById("slider");
  if (!panel) return;
  const counts = JSON.parse(panel.dataset.counts);
  const slider = panel.querySelector("input");
  const share = (part, rest) => (part + rest ? (100 * part / (part + rest)).toFixed(1) + "%" : "–");
  const elements = [...document.querySelectorAll("[data-shows]")];
  const written = elements.map((element) => element.textContent);
  panel.hidden = false;
  slider.addEventListener("input", () => {
    const [found, missed, alarms, cleared] = counts[Math.round(slider.value / slider.step) - 1];
    const shown = {
      found, missed, alarms, cleared,
      threshold: share(Number(slider.value), 1 - slider.value),
      sensitivity: share(found, missed),
      specificity: share(cleared, alarms),
      precision: share(found, alarms),
    };
    // The model's own threshold may lie between two steps.
    const isOwn = Number(slider.value) === Number(slider.defaultValue);
    elements.forEach((element, place) => {
      element.textContent = isOwn ? written[place] : shown[element.dataset.shows].toLocaleString("en");
    });
  });
})();
