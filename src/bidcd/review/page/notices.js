/** Messages that float over the page, and stay until a person deals with them. */

import { button, byId, element } from "./dom.js";

const notices = new Map(); // by subject

/** Show a notice, in place of any on the same subject. `choices` maps each button's label to its action. */
export function notify(subject, { title, text, isFault, choices }) {
  withdraw(subject);
  const buttons = Object.entries(choices).map(([label, action]) =>
    button(label, () => {
      withdraw(subject);
      action();
    }),
  );
  const message = element("p", {}, element("strong", {}, title), " ", text);
  const notice = element(isFault ? "li.fault" : "li", {}, message, buttons);
  notices.set(subject, notice);
  byId("notices").prepend(notice);
}

export function withdraw(subject) {
  notices.get(subject)?.remove();
  notices.delete(subject);
}
