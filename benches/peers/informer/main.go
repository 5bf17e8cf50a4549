// The client-go peer: a shared informer on protobuf that judges each pod by as much of the verdict table
// as the workload needs. It serves lastcall's probe and two of its metrics.
//
// With "usual" it strips managedFields. With "trimmed" it keeps only the fields that it judges by, trims each page
// of a list as it comes, and gives its garbage back to the system once it is in sync.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

func judge(pod *corev1.Pod) string {
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return "ignored"
	}
	for i := range pod.Status.InitContainerStatuses {
		exit := pod.Status.InitContainerStatuses[i].State.Terminated
		if exit != nil && exit.ExitCode != 0 && pod.Spec.InitContainers[i].RestartPolicy == nil {
			return "failed"
		}
	}
	named, declared := pod.Annotations["lastcall/main"]
	mains, verdict := strings.Split(named, ","), "succeeded"
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		switch exit := status.State.Terminated; {
		case declared && !slices.Contains(mains, status.Name):
		case exit == nil:
			verdict = "active"
		case exit.ExitCode != 0:
			return "failed"
		}
	}
	return verdict
}

func trimStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	kept := make([]corev1.ContainerStatus, len(statuses))
	for i := range statuses {
		kept[i].Name = statuses[i].Name
		if exit := statuses[i].State.Terminated; exit != nil {
			kept[i].State.Terminated = &corev1.ContainerStateTerminated{ExitCode: exit.ExitCode}
		}
	}
	return kept
}

func trim(pod *corev1.Pod) {
	if pod.ManagedFields == nil {
		return // It came in a list, and has been trimmed already.
	}
	kept := corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
	}}
	if named, declared := pod.Annotations["lastcall/main"]; declared {
		kept.Annotations = map[string]string{"lastcall/main": named}
	}
	kept.Spec.RestartPolicy = pod.Spec.RestartPolicy
	for i := range pod.Spec.InitContainers {
		container := corev1.Container{RestartPolicy: pod.Spec.InitContainers[i].RestartPolicy}
		kept.Spec.InitContainers = append(kept.Spec.InitContainers, container)
	}
	kept.Status.InitContainerStatuses = trimStatuses(pod.Status.InitContainerStatuses)
	kept.Status.ContainerStatuses = trimStatuses(pod.Status.ContainerStatuses)
	*pod = kept
}

type tally struct {
	sync.Mutex
	pods   map[string]int
	events int
}

func (t *tally) change(before, after any) {
	t.Lock()
	defer t.Unlock()
	t.events++
	if pod, ok := before.(*corev1.Pod); ok {
		t.pods[judge(pod)]--
	}
	if pod, ok := after.(*corev1.Pod); ok {
		t.pods[judge(pod)]++
	}
}

func (t *tally) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	t.Lock()
	defer t.Unlock()
	fmt.Fprintf(w, "lastcall_watch_events_total %d\n", t.events)
	for verdict, count := range t.pods {
		fmt.Fprintf(w, "lastcall_pods{verdict=%q} %d\n", verdict, count)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	trimmed, server, authority, address := os.Args[1] == "trimmed", os.Args[2], os.Args[3], os.Args[4]
	scheme := runtime.NewScheme()
	check(corev1.AddToScheme(scheme))
	client, err := rest.RESTClientFor(&rest.Config{
		Host:            server,
		APIPath:         "/api",
		QPS:             -1,
		TLSClientConfig: rest.TLSClientConfig{CAFile: authority},
		ContentConfig: rest.ContentConfig{
			GroupVersion:         &corev1.SchemeGroupVersion,
			ContentType:          runtime.ContentTypeProtobuf,
			NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
		},
	})
	check(err)

	pods := cache.NewListWatchFromClient(client, "pods", "", fields.Everything())
	transform := func(pod *corev1.Pod) { pod.ManagedFields = nil }
	if trimmed {
		transform = trim
		list := pods.ListWithContextFunc
		pods.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := list(ctx, options)
			if page, ok := page.(*corev1.PodList); ok {
				for i := range page.Items {
					trim(&page.Items[i])
				}
			}
			return page, err
		}
	}
	informer := cache.NewSharedIndexInformer(pods, &corev1.Pod{}, 0, cache.Indexers{})
	check(informer.SetTransform(func(object any) (any, error) {
		if pod, ok := object.(*corev1.Pod); ok {
			transform(pod)
		}
		return object, nil
	}))
	counts := &tally{pods: map[string]int{}}
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { counts.change(nil, pod) },
		UpdateFunc: counts.change,
		DeleteFunc: func(pod any) { counts.change(pod, nil) },
	})
	check(err)
	go informer.Run(nil)

	http.Handle("/metrics", counts)
	http.HandleFunc("/settle", func(http.ResponseWriter, *http.Request) {
		if trimmed {
			debug.FreeOSMemory()
		}
	})
	http.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !handler.HasSynced() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	check(http.ListenAndServe(address, nil))
}
