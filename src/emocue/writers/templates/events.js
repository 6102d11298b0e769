"use strict";

const selectAll = (selector, root = document) => [...root.querySelectorAll(selector)];

/* Call `handler` with the closest ancestor of an event's target that matches `selector`. */
function delegateEvent(type, selector, handler) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handler(element, event);
  });
}
