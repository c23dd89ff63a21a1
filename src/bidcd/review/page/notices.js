/** Messages that float over the page, and stay until a person deals with them. */

import { button, byId, element } from "./dom.js";

const notices = new Map(); // by subject

/** Show a notice, in place of any on the same subject. `choices` are actions by their labels, and each closes it. */
export function notify(subject, { title, text, isFault, choices }) {
  withdraw(subject);
  const choice = ([label, action]) =>
    button(label, () => {
      withdraw(subject);
      action();
    });
  const message = element("p", {}, element("strong", {}, title), " ", text);
  notices.set(subject, element(isFault ? "li.fault" : "li", {}, message, Object.entries(choices).map(choice)));
  byId("notices").prepend(notices.get(subject));
}

export function withdraw(subject) {
  notices.get(subject)?.remove();
  notices.delete(subject);
}
