// See the server's answers before XProf does. `watch(request, status, text)` may return other text for XProf to read.

function watchRequests(watch) {
  const describe = (url) => {
    const { pathname, searchParams } = new URL(url, document.baseURI);
    return { ...Object.fromEntries(searchParams), endpoint: /\/plugin\/profile\/+(\w+)$/.exec(pathname)?.[1] };
  };

  window.XMLHttpRequest = class extends XMLHttpRequest {
    open(method, url, ...rest) {
      const settle = () => {
        if (this.readyState !== 4 || !this.status) return;
        const text = watch(describe(url), this.status, ["", "text"].includes(this.responseType) ? this.responseText : "");
        if (text) Object.defineProperties(this, { response: { value: text }, responseText: { value: text } });
      };
      this.addEventListener("readystatechange", settle);
      super.open(method, url, ...rest);
    }
  };

  const { fetch } = window;
  window.fetch = async (...request) => {
    const answer = await fetch(...request);
    if (answer.url) watch(describe(answer.url), answer.status, answer.ok ? "" : await answer.clone().text());
    return answer;
  };
}
