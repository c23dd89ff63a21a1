/** Messages that float over the page, and stay until a person deals with them. */

import { button, byId, element } from "./dom.js";

/** Show a notice, in place of any with the same `subject`. `choices` are actions by their labels. */
export function notify({ title, text, subject = title, isFault = true, choices = {}, dismissal = "Dismiss" }) {
  withdraw(subject);
  const choice = ([label, action]) =>
    button(label, () => {
      notice.remove();
      action();
    });
  const notice = element(
    isFault ? "li.fault" : "li",
    {},
    element("p", {}, element("strong", {}, title), " ", text),
    Object.entries({ ...choices, [dismissal]: () => {} }).map(choice),
  );
  notice.dataset.subject = subject;
  byId("notices").prepend(notice);
}

export function withdraw(subject) {
  [...byId("notices").children].find((notice) => notice.dataset.subject === subject)?.remove();
}

export const hasNotice = (subjectStart) =>
  [...byId("notices").children].some((notice) => notice.dataset.subject.startsWith(subjectStart));
