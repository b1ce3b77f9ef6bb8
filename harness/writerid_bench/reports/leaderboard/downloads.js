// In a page that was opened from disk, browsers show a linked file where they should save it.
// So each button also holds its file, and saves that copy.
async function save(event) {
  event.preventDefault();
  const { dataset, download } = event.currentTarget;
  const packed = new Blob([Uint8Array.from(atob(dataset.gzip), (each) => each.charCodeAt(0))]);
  const file = new Response(packed.stream().pipeThrough(new DecompressionStream("gzip")), {
    headers: { "Content-Type": "application/octet-stream" },
  });
  const href = URL.createObjectURL(await file.blob());
  Object.assign(document.createElement("a"), { href, download }).click();
}

if (location.protocol === "file:") {
  for (const button of document.querySelectorAll("a[data-gzip]")) {
    button.addEventListener("click", save);
  }
}
