// What a job has produced: pictures, files, notes and its output.
import { artifactUrl } from "./api.js";
import { h } from "./dom.js";
import { size } from "./format.js";
import { icon } from "./icons.js";
import { disclosure, section, valueBlock } from "./widgets.js";

const MOST_PICTURES = 4;

export const isPicture = ({ media_type }) => /^image\/(svg\+xml|png|jpeg|gif|webp)/.test(media_type);

/** The part of an output that is meant to be read as prose. */
export const answerOf = (output) => [output, output?.answer].find((value) => typeof value === "string");

// In an <img>, an SVG can run no script and load nothing.
function picture({ id, finished_at }, { name, size }) {
  const src = artifactUrl(id, name);
  const link = {
    key: `${name} ${size} ${finished_at}`,
    href: src,
    target: "_blank",
    rel: "noopener",
    title: "Open at full size",
  };
  return h("a.picture", link, h("img", { src, alt: `Preview of ${name}` }));
}

function file({ id }, artifact) {
  const { name } = artifact;
  const link = { href: artifactUrl(id, name), download: name, "aria-label": `Download ${name}` };
  return h(
    "li.file",
    { key: name },
    icon("file"),
    h("span.clip", name),
    h("small", size(artifact.size)),
    h("a.button", link, icon("download"), "Download"),
  );
}

export function resultView(job, result, story) {
  const artifacts = result?.artifacts ?? [...story.artifacts.values()];
  const { output = null, notes = [] } = result ?? {};
  const answer = answerOf(output);
  const data = output !== null && output !== answer;
  if (!artifacts.length && !notes.length && output === null) return null;
  return section(
    result ? "Result" : "Files so far",
    null,
    answer && h("p.answer", { dir: "auto" }, answer),
    artifacts
      .filter(isPicture)
      .slice(0, MOST_PICTURES)
      .map((artifact) => picture(job, artifact)),
    artifacts.length > 0 &&
      h(
        "ul.files",
        artifacts.map((artifact) => file(job, artifact)),
      ),
    notes.length > 0 &&
      h(
        "ul.notes",
        { "aria-label": "Notes" },
        notes.map((note) => h("li", note)),
      ),
    data &&
      (answer || artifacts.length
        ? disclosure(`${job.id}:output`, "Output", () => valueBlock(output))
        : valueBlock(output)),
  );
}
