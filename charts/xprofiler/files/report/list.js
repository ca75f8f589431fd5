// Fill in the verdicts that the list did not wait for: one at a time, and only for rows that come into view.
let queue = Promise.resolve();

async function fill(row) {
  const sentence = row.querySelector(".sentence");
  try {
    // Relative to location.origin, since fetch refuses an address that has a password in it.
    const reply = await fetch(new URL(row.dataset.verdict, location.origin + location.pathname));
    if (!reply.ok) throw new Error(await reply.text());
    const verdict = await reply.json();
    // Odd parts stood between backticks.
    sentence.replaceChildren(...verdict.sentence.split(/`([^`]+)`/).map((textContent, index) =>
      index % 2 ? Object.assign(document.createElement("code"), { textContent }) : textContent));
    sentence.append(Object.assign(document.createElement("div"), { textContent: verdict.basis, className: "muted" }));
    Object.assign(row.querySelector(".cause"), { textContent: verdict.cause, className: `cause ${verdict.cause}` });
  } catch (error) {
    sentence.textContent = `No verdict: ${error.message.slice(0, 400)}`;
    row.querySelector(".cause").textContent = "none";
  }
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    target.querySelector(".sentence").textContent = "Reading the profile…";
    queue = queue.then(() => fill(target));
  }
});
document.querySelectorAll("[data-verdict]").forEach((row) => watcher.observe(row));
