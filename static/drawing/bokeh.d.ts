/** BokehJS, which Panel puts on the page. */
declare const Bokeh: any;
