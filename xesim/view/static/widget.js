// The explorer as an anywidget. Python sends a work-group's steps when the reader picks it.
export default {
  render({ model, el }) {
    const fetchGroup = (id) =>
      new Promise((resolve) => {
        const check = () => {
          if (model.get("steps").group !== id) return;
          model.off("change:steps", check);
          resolve(model.get("steps"));
        };
        model.on("change:steps", check);
        check();
        model.set("group", id);
        model.save_changes();
      });
    const [picture, explorer] = [make("div", { innerHTML: model.get("picture") }), make("div", { className: "xesim-explorer" })];
    el.append(picture, explorer);
    new Explorer(explorer, model.get("look"), model.get("run"), fetchGroup);
  },
};
